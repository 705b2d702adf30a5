/* Parsing a module's directives, declarations and statements (PTX ISA 4.3, 5.4, 7 and 11). */
#include <string.h>

#include "reference/ptx/lexer.h"
#include "support/error.h"

enum {
    DIMENSION_LIMIT = 16,
    ALIGNMENT_LIMIT_BYTES = 1 << 16,
};

typedef struct {
    Lexer lexer;
    PtxModule *module;
    const PtxSource *source; /* of the last .loc */
    GHashTable *sources;     /* the latest .loc at each place, for inlined_at to name */
} Parser;

static const char *const linkages[] = {".extern", ".visible", ".weak", ".common"};

static PtxStatement *add_statement(Parser *parser, GPtrArray *list, PtxStatementKind kind,
                                   PtxPosition position)
{
    PtxStatement *statement = ptx_allocate(parser->module, sizeof *statement);
    statement->kind = kind;
    statement->position = position;
    g_ptr_array_add(list, statement);
    return statement;
}

/* Appends the token to `text`, and consumes it. */
static void keep_token(Lexer *lexer, GString *text)
{
    if (text->len > 0 && !lexer_at(lexer, ",") && !lexer_at(lexer, ";"))
        g_string_append_c(text, ' ');
    g_string_append_len(text, lexer->token.text, (gssize)lexer->token.length);
    lexer_advance(lexer);
}

static void keep_through_semicolon(Lexer *lexer, GString *text)
{
    while (lexer->token.kind != TOKEN_END && !lexer_at(lexer, ";") && !lexer_at(lexer, "}"))
        keep_token(lexer, text);
    if (lexer_at(lexer, ";"))
        keep_token(lexer, text);
    else
        lexer_expected(lexer, "';'");
}

static const char *kept_text(Parser *parser, const GString *text)
{
    return text->len > 0 ? ptx_string(parser->module, text->str, text->len) : nullptr;
}

static PtxStatement *parse_verbatim(Parser *parser, GPtrArray *list)
{
    PtxStatement *statement =
        add_statement(parser, list, PTX_STATEMENT_DIRECTIVE, parser->lexer.token.position);
    g_autoptr(GString) text = g_string_new(nullptr);
    keep_through_semicolon(&parser->lexer, text);
    statement->text = kept_text(parser, text);
    return statement;
}

/* PTX_GENERIC if the token is no state space. */
static PtxSpace space_at(const Lexer *lexer)
{
    const Token *token = &lexer->token;
    for (int space = PTX_REG; token->kind == TOKEN_DIRECTIVE && space < PTX_SPACE_COUNT; space++)
        if (strlen(ptx_space_names[space]) == token->length - 1 &&
            memcmp(ptx_space_names[space], token->text + 1, token->length - 1) == 0)
            return (PtxSpace)space;
    return PTX_GENERIC;
}

static void skip_bracketed(Lexer *lexer, const char *open, const char *close, const char *what)
{
    lexer_expect(lexer, open, what);
    for (size_t depth = 1; depth > 0 && !lexer->error; lexer_advance(lexer)) {
        if (lexer->token.kind == TOKEN_END)
            lexer_expected(lexer, "a closing bracket");
        depth += lexer_at(lexer, open);
        depth -= lexer_at(lexer, close);
    }
}

static uint32_t parse_alignment(Lexer *lexer)
{
    uint64_t bytes = lexer->token.bits;
    if (bytes == 0 || (bytes & (bytes - 1)) || bytes > ALIGNMENT_LIMIT_BYTES)
        lexer_expected(lexer, "an alignment that is a power of two, up to 65536");
    return lexer_count(lexer, "an alignment");
}

static const char *parse_pointer_attribute(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    g_autoptr(GString) text = g_string_new(".ptr");
    if (space_at(lexer) != PTX_GENERIC)
        keep_token(lexer, text);
    if (lexer_accept(lexer, ".align"))
        g_string_append_printf(text, " .align %u", parse_alignment(lexer));
    return kept_text(parser, text);
}

/* From the state space up to the name. */
static PtxVariable parse_variable_head(Parser *parser, const char *linkage)
{
    Lexer *lexer = &parser->lexer;
    PtxVariable head = {.linkage = linkage, .space = space_at(lexer), .vector = 1, .count = 1};
    if (head.space == PTX_GENERIC)
        lexer_expected(lexer, "a state space such as .param");
    lexer_advance(lexer);
    while (lexer->token.kind == TOKEN_DIRECTIVE) {
        Token token = lexer->token;
        PtxType type = ptx_type_find(token.text + 1, token.length - 1);
        if (type != PTX_NO_TYPE && head.type == PTX_NO_TYPE) {
            head.type = type;
            lexer_advance(lexer);
        } else if (lexer_accept(lexer, ".align")) {
            head.alignment = parse_alignment(lexer);
        } else if (lexer_accept(lexer, ".v2") || lexer_accept(lexer, ".v4") ||
                   lexer_accept(lexer, ".v8")) {
            head.vector = (uint32_t)(token.text[2] - '0');
        } else if (lexer_accept(lexer, ".ptr")) {
            head.pointer = parse_pointer_attribute(parser);
        } else if (lexer_accept(lexer, ".attribute")) {
            skip_bracketed(lexer, "(", ")", "'(' after .attribute");
        } else {
            break;
        }
    }
    if (head.type == PTX_NO_TYPE)
        lexer_expected(lexer, "a type such as .b32");
    return head;
}

/* Flattens nested braces. `strides` gives the scalars in an element at each level, then 0. */
static void flatten_initialiser(Lexer *lexer, const PtxOperand *operand, const uint64_t *strides,
                                GArray *scalars)
{
    if (operand->kind != PTX_OPERAND_VECTOR) {
        if (operand->count > 0)
            lexer_fail(lexer, operand->position, "expected a constant or a name, found a bracket");
        g_array_append_vals(scalars, operand, 1);
        return;
    }
    uint64_t start = scalars->len;
    for (uint32_t i = 0; i < operand->count && !lexer->error; i++) {
        const PtxOperand *item = &operand->items[i];
        uint64_t first = item->kind == PTX_OPERAND_VECTOR ? start + i * strides[0] : scalars->len;
        if (strides[0] == 0 || first < scalars->len ||
            first > PTX_TEXT_LIMIT_BYTES / 64 + scalars->len) {
            lexer_fail(lexer, item->position, "expected an initialiser of the variable's shape");
            return;
        }
        while (scalars->len < first)
            g_array_append_val(scalars, ((PtxOperand){.kind = PTX_OPERAND_INTEGER}));
        flatten_initialiser(lexer, item, strides + 1, scalars);
    }
}

static void parse_initialiser(Parser *parser, PtxVariable *variable, uint64_t *extents,
                              unsigned dimensions)
{
    Lexer *lexer = &parser->lexer;
    if (variable->type >= PTX_TEXREF) {
        skip_bracketed(lexer, "{", "}", "'{'");
        return;
    }
    if (variable->vector > 1)
        extents[dimensions++] = variable->vector;
    uint64_t strides[DIMENSION_LIMIT + 2] = {};
    for (uint64_t i = dimensions, stride = 1; i-- > 0; stride *= extents[i])
        strides[i] = stride;

    PtxOperand written = parse_operand(lexer);
    PtxOperand *flat = variable->initialiser = ptx_allocate(parser->module, sizeof *flat);
    *flat = written;
    bool is_flat = written.kind == PTX_OPERAND_VECTOR && dimensions == 1;
    for (uint32_t i = 0; is_flat && i < written.count; i++)
        is_flat = written.items[i].count == 0;
    if (!is_flat) {
        g_autoptr(GArray) scalars = g_array_new(false, false, sizeof(PtxOperand));
        flatten_initialiser(lexer, &written, strides, scalars);
        *flat = (PtxOperand){.kind = PTX_OPERAND_VECTOR, .count = scalars->len};
        flat->items = ptx_allocate(parser->module, scalars->len * sizeof *flat->items);
        for (guint i = 0; i < scalars->len; i++)
            flat->items[i] = g_array_index(scalars, PtxOperand, i);
    }
    if (variable->count == 0 && strides[0] > 0)
        variable->count =
            (flat->count + strides[0] - 1) / strides[0] * strides[0] / variable->vector;
    if (flat->count > variable->count * variable->vector)
        lexer_fail(lexer, written.position,
                   "expected at most %" G_GUINT64_FORMAT " values, found %u",
                   variable->count * variable->vector, flat->count);
}

static void check_size(Lexer *lexer, const PtxVariable *variable, uint64_t count)
{
    if (count > PTX_VARIABLE_LIMIT_BYTES || ptx_variable_size(variable) > PTX_VARIABLE_LIMIT_BYTES)
        lexer_fail(lexer, variable->position, "'%s' is larger than the limit of %d bytes",
                   variable->name, PTX_VARIABLE_LIMIT_BYTES);
}

static PtxVariable *parse_declarator(Parser *parser, PtxVariable head)
{
    Lexer *lexer = &parser->lexer;
    PtxVariable *variable = ptx_allocate(parser->module, sizeof *variable);
    *variable = head;
    variable->position = lexer->token.position;
    variable->name = lexer_word(lexer, "a name");
    if (lexer_accept(lexer, "<")) {
        variable->range = lexer_count(lexer, "a number of registers");
        lexer_expect(lexer, ">", "'>'");
    }
    uint64_t extents[DIMENSION_LIMIT + 1], known_count = 1;
    unsigned dimensions = 0;
    while (dimensions < DIMENSION_LIMIT && lexer_accept(lexer, "[")) {
        PtxOperand extent = {.kind = PTX_OPERAND_INTEGER};
        if (!lexer_at(lexer, "]"))
            extent = parse_operand(lexer);
        if (extent.kind != PTX_OPERAND_INTEGER)
            lexer_fail(lexer, extent.position, "expected a constant for the array's size");
        lexer_expect(lexer, "]", "']'");
        extents[dimensions] = MIN(extent.bits, PTX_VARIABLE_LIMIT_BYTES + 1);
        known_count *= MAX(extents[dimensions], 1);
        variable->count *= extents[dimensions++];
        variable->is_array = true;
        check_size(lexer, variable, known_count);
    }
    if (lexer_accept(lexer, "=")) {
        parse_initialiser(parser, variable, extents, dimensions);
        check_size(lexer, variable, variable->count);
    }
    return variable;
}

static void parse_variables(Parser *parser, GPtrArray *list, const char *linkage)
{
    PtxVariable head = parse_variable_head(parser, linkage);
    do {
        PtxVariable *variable = parse_declarator(parser, head);
        add_statement(parser, list, PTX_STATEMENT_VARIABLE, variable->position)->variable =
            variable;
    } while (lexer_accept(&parser->lexer, ","));
    lexer_expect(&parser->lexer, ";", "';' after the declaration");
}

static GPtrArray *parse_parameters(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    GPtrArray *parameters = ptx_list(parser->module);
    if (!lexer_accept(lexer, "(") || lexer_accept(lexer, ")"))
        return parameters;
    do {
        if (space_at(lexer) != PTX_PARAM && space_at(lexer) != PTX_REG)
            lexer_expected(lexer, "a parameter, starting with .param");
        g_ptr_array_add(parameters, parse_declarator(parser, parse_variable_head(parser, nullptr)));
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ")", "',' or ')' after the parameter");
    return parameters;
}

/* Reads "file line column", and returns a key for that place. */
static gpointer parse_place(Lexer *lexer, PtxSource *source)
{
    source->file = lexer_count(lexer, "a file number");
    source->line = lexer_count(lexer, "a line number");
    uint64_t column = lexer_count(lexer, "a column number");
    return GSIZE_TO_POINTER((uint64_t)source->file << 48 ^ column << 32 ^ source->line);
}

static void parse_location(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    PtxSource *source = ptx_allocate(parser->module, sizeof *source);
    gpointer key = parse_place(lexer, source);
    while (lexer_accept(lexer, ",")) {
        if (lexer_accept(lexer, "inlined_at")) {
            PtxSource *caller = ptx_allocate(parser->module, sizeof *caller);
            const PtxSource *seen =
                g_hash_table_lookup(parser->sources, parse_place(lexer, caller));
            source->inlined_at = seen ? seen : caller;
        } else {
            lexer_expect(lexer, "function_name", "function_name or inlined_at");
            if (!lexer_accept(lexer, ".debug_str"))
                lexer_word(lexer, "a label");
            if (lexer_accept(lexer, "+"))
                lexer_count(lexer, "an offset");
        }
    }
    g_hash_table_insert(parser->sources, key, source);
    /* Line 0 marks code that belongs to no line; the one before is the best guide. */
    if (source->line > 0)
        parser->source = source;
}

static void parse_file(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    uint32_t number = lexer_count(lexer, "a file number");
    if (lexer->token.kind != TOKEN_STRING)
        lexer_expected(lexer, "a file name in quotes");
    /* LLVM may write the folder and the name as two strings. */
    for (; lexer->token.kind == TOKEN_STRING; lexer_advance(lexer)) {
        g_autofree char *quoted = g_strndup(lexer->token.text + 1, lexer->token.length - 2);
        g_autofree char *bytes = g_strcompress(quoted);
        g_autofree char *path = g_utf8_make_valid(bytes, -1);
        g_hash_table_insert(parser->module->files, GUINT_TO_POINTER(number),
                            (gpointer)ptx_string(parser->module, path, strlen(path)));
    }
    while (lexer_accept(lexer, ",")) {
        if (lexer->token.kind != TOKEN_INTEGER)
            lexer_expected(lexer, "a time stamp or a size");
        lexer_advance(lexer);
    }
}

static void parse_operand_list(Parser *parser, PtxInstruction *instruction)
{
    instruction->operands = parse_operands(&parser->lexer, ";", &instruction->operand_count);
    lexer_expect(&parser->lexer, ";", "',' or ';' after the operand");
}

static void parse_labelled(Parser *parser, GPtrArray *body, const char *name, PtxPosition position)
{
    Lexer *lexer = &parser->lexer;
    PtxStatement *statement;
    if (lexer_accept(lexer, ".branchtargets")) {
        statement = add_statement(parser, body, PTX_STATEMENT_TARGETS, position);
        parse_operand_list(parser, &statement->instruction);
    } else if (lexer_at(lexer, ".callprototype") || lexer_at(lexer, ".calltargets")) {
        statement = parse_verbatim(parser, body);
    } else {
        statement = add_statement(parser, body, PTX_STATEMENT_LABEL, position);
    }
    statement->name = name;
}

static const PtxOperand *parse_guard(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, "@"))
        return nullptr;
    PtxOperand *guard = ptx_allocate(parser->module, sizeof *guard);
    guard->negated = lexer_accept(lexer, "!");
    guard->position = lexer->token.position;
    guard->name = lexer_word(lexer, "a predicate after '@'");
    return guard;
}

/* Modifiers may stand apart from the opcode. */
static const char *parse_modifiers(Parser *parser, const char *opcode)
{
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind != TOKEN_DIRECTIVE)
        return opcode;
    g_autoptr(GString) text = g_string_new(opcode);
    for (; lexer->token.kind == TOKEN_DIRECTIVE; lexer_advance(lexer))
        g_string_append_len(text, lexer->token.text, (gssize)lexer->token.length);
    return kept_text(parser, text);
}

static void parse_instruction_or_label(Parser *parser, GPtrArray *body)
{
    Lexer *lexer = &parser->lexer;
    PtxPosition position = lexer->token.position;
    const PtxOperand *guard = parse_guard(parser);
    const char *word = lexer_word(lexer, "an instruction, a declaration, a label or '}'");
    if (!guard && lexer_accept(lexer, ":")) {
        parse_labelled(parser, body, word, position);
        return;
    }
    PtxInstruction *instruction =
        &add_statement(parser, body, PTX_STATEMENT_INSTRUCTION, position)->instruction;
    instruction->opcode = parse_modifiers(parser, word);
    instruction->guard = guard;
    instruction->source = parser->source;
    lexer->in_call = strcmp(word, "call") == 0 || g_str_has_prefix(word, "call.");
    parse_operand_list(parser, instruction);
    lexer->in_call = false;
}

/* After the opening brace. */
static void parse_body(Parser *parser, GPtrArray *body)
{
    Lexer *lexer = &parser->lexer;
    parser->source = nullptr;
    while (!lexer->error) {
        PtxPosition position = lexer->token.position;
        if (lexer_accept(lexer, "{")) {
            lexer_descend(lexer);
            add_statement(parser, body, PTX_STATEMENT_OPEN, position);
        } else if (lexer_accept(lexer, "}")) {
            if (lexer->depth == 0)
                return;
            lexer->depth--;
            add_statement(parser, body, PTX_STATEMENT_CLOSE, position);
        } else if (lexer_accept(lexer, ".loc")) {
            parse_location(parser);
        } else if (lexer_accept(lexer, ".file")) {
            parse_file(parser);
        } else if (lexer_at(lexer, ".pragma")) {
            parse_verbatim(parser, body);
        } else if (space_at(lexer) != PTX_GENERIC) {
            parse_variables(parser, body, nullptr);
        } else if (!lexer_accept(lexer, ";")) {
            parse_instruction_or_label(parser, body);
        }
    }
}

static bool at_tuning(const Lexer *lexer)
{
    static const char *const directives[] = {
        ".maxntid",         ".reqntid",
        ".minnctapersm",    ".maxnctapersm",
        ".maxnreg",         ".noreturn",
        ".explicitcluster", ".reqnctapercluster",
        ".maxclusterrank",  ".blocksareclusters",
        ".abi_preserve",    ".abi_preserve_control",
        ".local_maxnreg",   ".pragma",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(directives); i++)
        if (lexer_at(lexer, directives[i]))
            return true;
    return false;
}

static void parse_tuning(Parser *parser, PtxFunction *function)
{
    Lexer *lexer = &parser->lexer;
    g_autoptr(GString) text = g_string_new(nullptr);
    while (at_tuning(lexer)) {
        if (lexer_at(lexer, ".pragma")) {
            keep_through_semicolon(lexer, text);
            continue;
        }
        uint32_t ignored[3];
        uint32_t *numbers = lexer_at(lexer, ".maxntid")   ? function->max_threads
                            : lexer_at(lexer, ".reqntid") ? function->required_threads
                                                          : ignored;
        keep_token(lexer, text);
        numbers[0] = numbers[1] = numbers[2] = 1;
        for (int i = 0; i < 3 && lexer->token.kind == TOKEN_INTEGER; i++) {
            numbers[i] = lexer_count(lexer, "a count");
            bool more = lexer_accept(lexer, ",");
            g_string_append_printf(text, " %u%s", numbers[i], more ? "," : "");
        }
    }
    function->tuning = kept_text(parser, text);
}

static void parse_function(Parser *parser, const char *linkage)
{
    Lexer *lexer = &parser->lexer;
    PtxFunction *function = ptx_allocate(parser->module, sizeof *function);
    function->linkage = linkage;
    function->is_entry = lexer_at(lexer, ".entry");
    lexer_advance(lexer);
    if (lexer_accept(lexer, ".attribute"))
        skip_bracketed(lexer, "(", ")", "'(' after .attribute");
    function->results = function->is_entry ? ptx_list(parser->module) : parse_parameters(parser);
    function->position = lexer->token.position;
    function->name = lexer_word(lexer, "the function's name");
    function->parameters = parse_parameters(parser);
    parse_tuning(parser, function);
    add_statement(parser, parser->module->statements, PTX_STATEMENT_FUNCTION, function->position)
        ->function = function;
    if (lexer_accept(lexer, "{")) {
        function->body = ptx_list(parser->module);
        parse_body(parser, function->body);
    } else {
        lexer_expect(lexer, ";", "'{' or ';' after the function's parameters");
    }
}

static void parse_target(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    do {
        const char *word = lexer_word(lexer, "a target such as sm_90");
        if (g_str_has_prefix(word, "sm_") || g_str_has_prefix(word, "compute_"))
            parser->module->target = word;
    } while (lexer_accept(lexer, ","));
    if (!parser->module->target)
        lexer_expected(lexer, "a target such as sm_90");
}

static void parse_header(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    lexer_expect(lexer, ".version", "'.version' at the start of the module");
    Token token = lexer->token;
    if (token.kind == TOKEN_F64 && token.length >= 3 && token.length <= 4 &&
        token.text[token.length - 2] == '.') {
        for (size_t i = 0; i < token.length; i++)
            if (g_ascii_isdigit(token.text[i]))
                parser->module->version =
                    parser->module->version * 10 + (uint32_t)(token.text[i] - '0');
        lexer_advance(lexer);
    } else {
        lexer_expected(lexer, "a version such as 8.0");
    }
    lexer_expect(lexer, ".target", "'.target' after the version");
    parse_target(parser);
    if (lexer_accept(lexer, ".address_size")) {
        if (!lexer_at(lexer, "32") && !lexer_at(lexer, "64"))
            lexer_expected(lexer, "32 or 64");
        parser->module->address_bits = lexer_count(lexer, "32 or 64");
    }
}

static void parse_declaration(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    const char *linkage = nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(linkages) && !linkage; i++)
        if (lexer_accept(lexer, linkages[i]))
            linkage = linkages[i] + 1;
    if (lexer_at(lexer, ".entry") || lexer_at(lexer, ".func"))
        parse_function(parser, linkage);
    else if (space_at(lexer) != PTX_GENERIC)
        parse_variables(parser, parser->module->statements, linkage);
    else
        lexer_expected(lexer, "'.entry', '.func' or a variable");
}

static void parse_module(Parser *parser)
{
    Lexer *lexer = &parser->lexer;
    GPtrArray *statements = parser->module->statements;
    parse_header(parser);
    while (lexer->token.kind != TOKEN_END) {
        PtxPosition position = lexer->token.position;
        if (lexer_accept(lexer, ".file")) {
            parse_file(parser);
        } else if (lexer_accept(lexer, ".section")) {
            lexer_advance(lexer);
            skip_bracketed(lexer, "{", "}", "'{' after the section's name");
        } else if (lexer_at(lexer, ".pragma")) {
            parse_verbatim(parser, statements);
        } else if (lexer_accept(lexer, ".alias")) {
            parse_operand_list(
                parser,
                &add_statement(parser, statements, PTX_STATEMENT_ALIAS, position)->instruction);
        } else if (!lexer_accept(lexer, ";")) {
            parse_declaration(parser);
        }
    }
}

PtxModule *ptx_parse(const char *text, size_t size_bytes, const char *file_name, GError **error)
{
    if (size_bytes > PTX_TEXT_LIMIT_BYTES) {
        error_set(error, DK_ERROR_INPUT, "%s: larger than the limit of %d MiB of PTX", file_name,
                  PTX_TEXT_LIMIT_BYTES >> 20);
        return nullptr;
    }
    g_autoptr(PtxModule) module = ptx_module_new(file_name);
    g_autoptr(GHashTable) sources = g_hash_table_new(nullptr, nullptr);
    Parser parser = {.module = module, .sources = sources};
    lexer_init(&parser.lexer, module, size_bytes > 0 ? text : "", size_bytes);
    parse_module(&parser);
    if (parser.lexer.error) {
        g_propagate_error(error, parser.lexer.error);
        return nullptr;
    }
    return g_steal_pointer(&module);
}
