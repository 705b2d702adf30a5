/* The YAML tree, its limits and its errors. */
#include "support/yaml.h"
#include "tests/common/fixture.h"

static YamlFile *parse(const char *text)
{
    g_autoptr(GError) error = nullptr;
    YamlFile *file = yaml_file_parse(text, strlen(text), "f.yaml", &error);
    assert_no_error(error);
    return file;
}

static void assert_refused(const char *text, const char *message)
{
    g_autoptr(GError) error = nullptr;
    cr_assert_null(yaml_file_parse(text, strlen(text), "f.yaml", &error));
    assert_contains(error->message, message);
}

Test(yaml, resolves_aliases_and_merges)
{
    g_autoptr(YamlFile) file = parse("a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}\nc: *base\nd:\n");
    const YamlNode *root = yaml_root(file);
    cr_assert_str_eq(yaml_get(yaml_get(root, "b"), "x")->text, "1");
    cr_assert_str_eq(yaml_get(yaml_get(root, "b"), "y")->text, "3");
    cr_assert_eq(yaml_get(root, "c")->line, 3);
    cr_assert_null(yaml_get(root, "d"));
}

Test(yaml, takes_a_byte_order_mark_crlf_and_capitals)
{
    g_autoptr(YamlFile) file = parse("\xef\xbb\xbf---\r\n\r\nName: caf\xc3\xa9\r\n---\r\n");
    cr_assert(yaml_check_keys(yaml_root(file), (const char *[]){"name", nullptr}, nullptr));
    cr_assert_str_eq(yaml_get(yaml_root(file), "name")->text, "caf\xc3\xa9");
}

Test(yaml, refuses_bad_files_with_the_line)
{
    assert_refused("a: 1\nb: 2\na: 3\n", "f.yaml:3: duplicate key 'a' (the first is on line 1)");
    assert_refused("a: 1\nb: [1\nc: 2\n", "from line 2");
    assert_refused("a: 1\nb: caf\xe9\n", "f.yaml:2: expected UTF-8");
    assert_refused("a: 1\n---\nb: 1\n", "f.yaml:3: expected one YAML document");
    assert_refused("a:\n\tb: 1\n", "indent with spaces, not tabs");
    assert_refused("a: 1\nb:\u00a02\nc: 3\n", "no-break space");
    assert_refused("a: &x [*x]\n", "f.yaml:1: the alias *x");
    assert_refused("a: \"x\\0y\"\n", "NUL");
}

Test(yaml, bounds_depth_and_expansion)
{
    g_autofree char *brackets = g_strnfill(100000, '[');
    assert_refused(brackets, "nested more than 32 deep");
    g_autoptr(GString) wide = g_string_new("a0: &a0 x\n"), deep = g_string_new("a0: &a0 x\n");
    for (int i = 1; i < 40; i++) {
        g_string_append_printf(wide, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        g_string_append_printf(deep, "a%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    assert_refused(wide->str, "with aliases expanded");
    assert_refused(deep->str, "nested more than 32 deep");
}

Test(yaml, quoted_text_reads_back)
{
    const char *texts[] = {"plain", "", "null", "a: b # c", "k<float, 2>", "\"\\\n\t", "- x", "é"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *quoted = yaml_quote(texts[i]);
        g_autofree char *list = g_strdup_printf("[%s]", quoted);
        g_autoptr(YamlFile) file = parse(list);
        cr_assert_str_eq(yaml_root(file)->items[0]->text, texts[i]);
    }
}
