/* Compiler output as lines that can be compared.
 *
 * Registers and labels are erased, not renumbered: after one extra register, renumbering would
 * shift every later line. */
#include "reports/diff/listing.h"

#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

const DialectInfo dialect_table[DIALECT_COUNT] = {
    [DIALECT_PTX] = {"ptx", "PTX"},
    [DIALECT_SASS] = {"sass", "SASS"},
    [DIALECT_IR] = {"ll", "LLVM IR"},
    [DIALECT_TEXT] = {"cu", "source"},
};

static constexpr uint64_t HASH_START = 0xcbf29ce484222325u;
static constexpr uint64_t HASH_PRIME = 0x100000001b3u;
static constexpr size_t RESULT_LIMIT = 256; /* registers that one instruction writes */

typedef enum {
    RULE_LOCATION, /* sets the source of the lines after it: a file's number or name, and a line */
    RULE_FILE,     /* names a file's number */
    RULE_COMMENT,  /* from here on, a line is not shown */
    RULE_NOISE,    /* the line is dropped */
    RULE_ADDRESS,  /* shown, but never compared */
    RULE_NAME,     /* erased for alignment */
    RULE_WRITTEN,  /* the names in it are written, and the line's others are read */
    RULE_OPCODE,
    RULE_COMMUTES, /* its first two inputs may change places */
    RULE_COPY,
    RULE_FLOW,
    RULE_COUNT,
} Rule;

#define OUTSIDE_STRINGS(pattern) ("\"(?:[^\"\\\\]|\\\\.)*+\"(*SKIP)(*FAIL)|" pattern)

static const char *const patterns[DIALECT_COUNT][RULE_COUNT] = {
    [DIALECT_PTX] =
        {
            [RULE_LOCATION] = "^\\.loc (\\d+) (\\d+)",
            [RULE_FILE] = "^\\.file (\\d+) (?:\"[^\"]*\" )?\"([^\"]*)\"",
            [RULE_COMMENT] = OUTSIDE_STRINGS(" ?//"),
            [RULE_NOISE] = "^(?:\\.file |\\.section |\\.b(?:8|16|32|64) [^;]*$|[{}]$"
                           "|\\$?L_*(?:tmp|func_begin|func_end|info_string|debug_)\\w*:$)",
            [RULE_NAME] = "%(?:(?!envreg|pm\\d|clock)[a-z]+\\d+\\b|[a-z]+<\\d+>)"
                          "|\\$?\\bL?_*BB\\d+_\\d+|\\$L__\\w+|(?<=__local_depot|prototype_)\\d+",
            [RULE_WRITTEN] = "^(?:@\\S+ )?(?!bra|brx|bar\\S*(?:sync|arrive))[a-z][\\w.:]* "
                             "\\K(?:\\{[^}]*\\}|%[^,]*)",
            [RULE_OPCODE] = "^(?:@\\S+ )?\\K\\w+",
            [RULE_COPY] = "^mov\\.\\w+ %\\w+, %",
            [RULE_COMMUTES] = "^(?:add|mul|mad|fma|and|or|xor|min|max|setp\\.(?:eq|ne))\\."
                              "\\S* %\\w+, %\\w+, %",
            [RULE_FLOW] = "^(?:@\\S+ )?(?:bra|brx|call|ret|exit|trap|bar|barrier|mbarrier|membar"
                          "|fence|(?:ld|st|atom|red|cp|wmma|ldmatrix|stmatrix)\\S*\\.shared)\\b"
                          "|^[\\w$]+:$|\\.(?:entry|func) ",
        },
    [DIALECT_SASS] =
        {
            [RULE_LOCATION] = "^//## File \"([^\"]*)\", line (\\d+)",
            [RULE_COMMENT] = OUTSIDE_STRINGS(" ?(?://|/\\* 0x[0-9a-f]+ \\*/)"),
            [RULE_NOISE] = "^(?:/\\*\\w+\\*/ )?(?:\\.[\\w.]+(?: |$)|NOP\\b|MOV (R\\d+), \\1 ;)"
                           "|^\\.text\\.",
            [RULE_ADDRESS] = "^/\\*\\w+\\*/",
            [RULE_NAME] = "\\b(?:U?[RP]|B|SB)\\d+\\b|\\.reuse\\b|\\.L_\\w+",
            [RULE_FLOW] = "^(?:/\\*\\w+\\*/ )?(?:\\{ )?(?:@\\S+ )?(?:BRA|BRX|JMP|JMX|CALL|CAL|RET"
                          "|EXIT|BPT|BSSY|BSYNC|BREAK|BRK|SSY|SYNC|PBK|WARPSYNC|YIELD|BAR|MEMBAR"
                          "|SYNCS|LDS|STS|ATOMS|LDSM|STSM|LDGSTS)\\b|^\\S+:$",
        },
    [DIALECT_IR] =
        {
            [RULE_COMMENT] = OUTSIDE_STRINGS(" ?(?:;|, !dbg )"),
            [RULE_NOISE] = "^(?:!|attributes #|source_filename |#dbg_"
                           "|(?:tail )?call void @llvm\\.dbg\\.)",
            [RULE_NAME] = "%[\\w.$-]+|^[\\w.$-]+(?=:$)|[!#]\\d+",
            [RULE_WRITTEN] = "^%[\\w.$-]+(?= =)",
            [RULE_OPCODE] = "= (?:tail )?\\K\\w+",
            [RULE_COMMUTES] = "^\\S+ = (?:f?add|f?mul|and|or|xor|icmp (?:eq|ne)) [^%]*%\\S+, %",
            [RULE_FLOW] = "^(?:br|switch|ret|unreachable|fence|define)\\b|^\\S+:$"
                          "|\\bcall\\b(?!.*@llvm\\.)|@llvm\\.(?:trap|nvvm\\.(?:bar|membar))"
                          "|\\b(?:load|store|atomicrmw|cmpxchg)\\b.*addrspace\\(3\\)",
        },
};

typedef struct {
    pcre2_code *const *rules;
    pcre2_match_data *match;
    const size_t *groups; /* within `match` */
    Listing *listing;
    GHashTable *writers; /* from the hash of a name to that of the operation that last wrote it */
    GHashTable *files;   /* a PTX file's number to its name; both are interned */
    const char *source_file;
    unsigned source_line;
} Parser;

/* Compiled once, and never changed or freed. */
static pcre2_code *const *compiled_rules(Dialect dialect)
{
    static pcre2_code *rules[DIALECT_COUNT][RULE_COUNT];
    static gsize ready[DIALECT_COUNT];
    if (g_once_init_enter(&ready[dialect])) {
        for (int rule = 0; rule < RULE_COUNT; rule++) {
            int code;
            PCRE2_SIZE offset;
            if (!patterns[dialect][rule])
                continue;
            rules[dialect][rule] = pcre2_compile((PCRE2_SPTR)patterns[dialect][rule],
                                                 PCRE2_ZERO_TERMINATED, 0, &code, &offset, nullptr);
            g_assert(rules[dialect][rule]);
            pcre2_jit_compile(rules[dialect][rule], PCRE2_JIT_COMPLETE);
        }
        g_once_init_leave(&ready[dialect], 1);
    }
    return rules[dialect];
}

/* The start and end of the match and of each group, or null. */
static const size_t *find(Parser *parser, Rule rule, const GString *line, size_t from)
{
    const pcre2_code *code = parser->rules[rule];
    if (!code)
        return nullptr;
    /* On lines this short, the checks in pcre2_match cost as much as the match. */
    PCRE2_SPTR text = (PCRE2_SPTR)line->str;
    int groups = pcre2_jit_match(code, text, line->len, from, 0, parser->match, nullptr);
    if (groups == PCRE2_ERROR_JIT_BADOPTION)
        groups = pcre2_match(code, text, line->len, from, 0, parser->match, nullptr);
    return groups > 0 ? parser->groups : nullptr;
}

/* A group's text from its last '/' on, interned. */
static const char *group_name(const GString *line, const size_t *match, size_t group)
{
    g_autofree char *text =
        g_strndup(line->str + match[2 * group], match[2 * group + 1] - match[2 * group]);
    const char *slash = strrchr(text, '/');
    return g_intern_string(slash ? slash + 1 : text);
}

/* FNV-1a, without the spaces. */
static uint64_t hash_text(uint64_t hash, const char *text, const char *end)
{
    for (; text < end; text++) {
        if (*text != ' ')
            hash = (hash ^ (uint8_t)*text) * HASH_PRIME;
    }
    return hash;
}

typedef struct {
    size_t start;
    size_t end;
} Range;

static Range find_range(Parser *parser, Rule rule, const GString *line, size_t from)
{
    const size_t *match = find(parser, rule, line, from);
    return match ? (Range){match[0], match[1]} : (Range){};
}

static uint64_t hash_range(uint64_t hash, const GString *text, Range range)
{
    return hash_text(hash, text->str + range.start, text->str + range.end);
}

/* Hashes the line, and follows the names that it reads back to the lines that wrote them. */
static void hash_line(Parser *parser, const GString *text, Line *line)
{
    uint64_t results[RESULT_LIMIT], inputs = 0;
    size_t result_count = 0, input_count = 0;
    Range written = find_range(parser, RULE_WRITTEN, text, 0);
    bool commutes = find(parser, RULE_COMMUTES, text, 0);
    size_t from = find_range(parser, RULE_ADDRESS, text, 0).end;
    line->shape = HASH_START;
    line->exact = hash_range(HASH_START, text, (Range){from, text->len});
    for (Range name; (name = find_range(parser, RULE_NAME, text, from)).end; from = name.end) {
        line->shape = hash_range(line->shape, text, (Range){from, name.start});
        /* One change to a base address would mark every access that uses it. */
        if (!parser->rules[RULE_WRITTEN] || (name.start > 0 && text->str[name.start - 1] == '['))
            continue;
        uint64_t key = hash_range(HASH_START, text, name);
        if (name.start < written.start || name.end > written.end) {
            inputs *= ++input_count == 2 && commutes ? 1 : HASH_PRIME;
            inputs += GPOINTER_TO_SIZE(g_hash_table_lookup(parser->writers, GSIZE_TO_POINTER(key)));
        } else if (result_count < RESULT_LIMIT) {
            results[result_count++] = key;
        }
    }
    line->shape = hash_range(line->shape, text, (Range){from, text->len});
    line->dataflow = line->shape ^ (inputs * HASH_PRIME);
    if (result_count == 0)
        return;
    uint64_t operation = hash_range(HASH_START, text, find_range(parser, RULE_OPCODE, text, 0));
    if (input_count == 1 && find(parser, RULE_COPY, text, 0))
        operation = inputs;
    for (size_t i = 0; i < result_count; i++)
        g_hash_table_insert(parser->writers, GSIZE_TO_POINTER(results[i]),
                            GSIZE_TO_POINTER(operation));
}

static void add_line(Parser *parser, GString *text, unsigned number)
{
    const size_t *match;
    if ((match = find(parser, RULE_LOCATION, text, 0))) {
        parser->source_file = group_name(text, match, 1);
        parser->source_line = (unsigned)g_ascii_strtoull(text->str + match[4], nullptr, 10);
        return;
    }
    if ((match = find(parser, RULE_FILE, text, 0)))
        g_hash_table_insert(parser->files, (gpointer)group_name(text, match, 1),
                            (gpointer)group_name(text, match, 2));
    if ((match = find(parser, RULE_COMMENT, text, 0)))
        g_string_truncate(text, match[0]);
    if (text->len == 0 || find(parser, RULE_NOISE, text, 0))
        return;
    Line line = {
        .text = g_string_chunk_insert_len(parser->listing->texts, text->str, (gssize)text->len),
        .number = number,
        .is_flow = find(parser, RULE_FLOW, text, 0) != nullptr,
        .source_file = parser->source_line ? parser->source_file : nullptr,
        .source_line = parser->source_line,
    };
    hash_line(parser, text, &line);
    g_array_append_val(parser->listing->lines, line);
}

/* Copies a line, with one space for each run of blanks and none at the end. */
static void squeeze(GString *line, const char *at, const char *end, bool keep_indent)
{
    g_string_set_size(line, (size_t)(end - at));
    char *out = line->str;
    for (; keep_indent && at < end && (*at == ' ' || *at == '\t'); at++)
        *out++ = ' ';
    for (bool after_blank = true; at < end; at++) {
        bool is_blank = (uint8_t)*at <= ' ';
        if (!is_blank || !after_blank)
            *out++ = is_blank ? ' ' : *at;
        after_blank = is_blank;
    }
    while (out > line->str && out[-1] == ' ')
        out--;
    g_string_truncate(line, (size_t)(out - line->str));
}

bool line_has_same_source(const Line *line, const Line *other)
{
    return other && line->source_file == other->source_file &&
           line->source_line == other->source_line;
}

Listing *listing_parse(GBytes *text, Dialect dialect)
{
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){g_array_new(FALSE, FALSE, sizeof(Line)), g_string_chunk_new(16384)};
    g_autoptr(GHashTable) writers = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) files = g_hash_table_new(nullptr, nullptr);
    Parser parser = {.rules = compiled_rules(dialect),
                     .match = pcre2_match_data_create(3, nullptr),
                     .listing = listing,
                     .writers = writers,
                     .files = files};
    parser.groups = pcre2_get_ovector_pointer(parser.match);
    g_autoptr(GString) line = g_string_new("");
    size_t size;
    const char *data = g_bytes_get_data(text, &size);
    unsigned number = 1;
    for (size_t start = 0; start < size; number++) {
        const char *newline = memchr(data + start, '\n', size - start);
        size_t end = newline ? (size_t)(newline - data) : size;
        squeeze(line, data + start, data + end, dialect == DIALECT_TEXT);
        add_line(&parser, line, number);
        start = end + 1;
    }
    pcre2_match_data_free(parser.match);
    /* PTX may name its files after it has used them. */
    for (guint i = 0; dialect == DIALECT_PTX && i < listing->lines->len; i++) {
        Line *entry = &g_array_index(listing->lines, Line, i);
        entry->source_file = g_hash_table_lookup(files, entry->source_file);
    }
    return listing;
}

void listing_free(Listing *listing)
{
    if (!listing)
        return;
    g_array_unref(listing->lines);
    g_string_chunk_free(listing->texts);
    g_free(listing);
}
