#include "harness/program/assignment.h"

#include "harness/common/memory.h"

#include <ctype.h>
#include <string.h>

/* Enough for a target that is split over lines, and for a pragma under an #ifdef above it. */
enum { LINES_BEFORE = 8, LINES_AFTER = 1 };
enum { MOST_TOKENS = 1024 }; /* which bounds the recursion too */

/* Lists of words, each between spaces. */
static const char UPDATES[] = " += -= *= /= %= &= |= ^= <<= >>= ++ -- ";
static const char OTHER_OPERATORS[] = " -> :: == != <= >= && || ";
static const char BEFORE_A_TARGET[] = " ; { } ( [ , ? : = else do return ";
static const char CONTROLS[] = " if while for ";
static const char BUILTIN_TYPES[] = " char short int long signed unsigned float double bool ";
#define ATOMIC_PRAGMA "#atomic"

struct token {
    const char *text;
    int length;
};

struct parser {
    struct token *tokens;
    long at;
    struct assignment *assignment;
};

static bool is_listed(const char *list, const char *text, size_t length)
{
    for (const char *word = list + 1; *word; word = strchr(word, ' ') + 1)
        if (strcspn(word, " ") == length && !strncmp(word, text, length))
            return true;
    return false;
}

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter & 0x80;
}

static size_t token_length(const char *text)
{
    size_t length = 0;
    if (*text == '"' || *text == '\'') {
        for (length = 1; text[length] && text[length] != *text; length++)
            length += text[length] == '\\' && text[length + 1];
        return length + (text[length] != 0);
    }
    while (is_word_letter(text[length]))
        length++;
    for (size_t size = strnlen(text, 3); !length && size > 1; size--)
        if (is_listed(UPDATES, text, size) || is_listed(OTHER_OPERATORS, text, size))
            length = size;
    return length ?: 1;
}

static void split_line(const char *text, bool *in_comment, struct token **tokens)
{
    text += strspn(text, " \t");
    if (*text == '#' && !*in_comment) {
        if (strstr(text, "pragma") && strstr(text, "atomic"))
            arrput(*tokens, ((struct token){ATOMIC_PRAGMA, sizeof ATOMIC_PRAGMA - 1}));
        return;
    }
    while (*text && (*in_comment || strncmp(text, "//", 2) != 0)) {
        if (!strncmp(text, *in_comment ? "*/" : "/*", 2)) {
            *in_comment = !*in_comment;
            text += 2;
        } else if (*in_comment || isspace((unsigned char)*text)) {
            text++;
        } else if (!strncmp(text, "*/", 2)) { /* of a comment that began above the first line */
            arrfree(*tokens);
            text += 2;
        } else {
            arrput(*tokens, ((struct token){text, (int)token_length(text)}));
            text += arrlast(*tokens).length;
        }
    }
}

static bool is(const struct parser *parser, long at, const char *list)
{
    return at >= 0 && at < arrlen(parser->tokens) &&
           is_listed(list, parser->tokens[at].text, (size_t)parser->tokens[at].length);
}

static bool is_name(const struct parser *parser, long at)
{
    return at >= 0 && at < arrlen(parser->tokens) && is_word_letter(*parser->tokens[at].text) &&
           !is(parser, at, BEFORE_A_TARGET);
}

/* The bracket that matches the one at `at`, or -1. */
static long partner(const struct parser *parser, long at)
{
    long direction = is(parser, at, " ( [ ") ? 1 : -1, depth = 0;
    for (; at >= 0 && at < arrlen(parser->tokens); at += direction) {
        depth += is(parser, at, " ( [ ") - is(parser, at, " ) ] ");
        if (!depth)
            return at;
    }
    return -1;
}

static bool take(struct parser *parser, const char *list)
{
    bool found = is(parser, parser->at, list);
    parser->at += found;
    return found;
}

/* The last part of a name that may be qualified; or NULL. */
static char *take_name(struct parser *parser)
{
    take(parser, " :: ");
    while (is_name(parser, parser->at) && is(parser, parser->at + 1, " :: "))
        parser->at += 2;
    if (!is_name(parser, parser->at))
        return NULL;
    const struct token *token = &parser->tokens[parser->at++];
    return string_format("%.*s", token->length, token->text);
}

static void add_step(struct parser *parser, struct path_step step)
{
    arrput(parser->assignment->steps, step);
}

/* "(struct job *)" and its operand, whose own type does not matter. */
static bool take_cast(struct parser *parser)
{
    struct assignment *assignment = parser->assignment;
    long close = is(parser, parser->at, " ( ") ? partner(parser, parser->at) : -1;
    if (!is(parser, close - 1, " * "))
        return false;
    parser->at++;
    take(parser, " struct union class ");
    assignment->root = ROOT_CAST;
    while (take(parser, BUILTIN_TYPES))
        assignment->root = ROOT_CAST_BUILTIN;
    if (assignment->root == ROOT_CAST)
        assignment->name = take_name(parser);
    if (parser->at != close - 1)
        return false;
    parser->at = close + 1;
    while (is_name(parser, parser->at) || is(parser, parser->at, " . -> & "))
        parser->at++;
    return true;
}

static bool take_suffixes(struct parser *parser, long end)
{
    while (parser->at < end && is(parser, parser->at, " . -> [ ++ -- ")) {
        if (is(parser, parser->at, " [ ")) {
            add_step(parser, (struct path_step){.kind = PATH_ELEMENT});
            if (!(parser->at = partner(parser, parser->at) + 1))
                return false;
        } else if (!take(parser, " ++ -- ")) {
            if (is(parser, parser->at++, " -> "))
                add_step(parser, (struct path_step){.kind = PATH_POINTEE});
            add_step(parser, (struct path_step){PATH_MEMBER, take_name(parser)});
            if (!arrlast(parser->assignment->steps).member)
                return false;
        }
    }
    return !is(parser, parser->at, " ( ");
}

static bool take_target(struct parser *parser, long end)
{
    if (take(parser, " * ")) {
        bool taken = take_target(parser, end);
        add_step(parser, (struct path_step){.kind = PATH_POINTEE});
        return taken;
    }
    if (take_cast(parser))
        return true;
    if (parser->assignment->root != ROOT_VARIABLE)
        return false;
    bool has_root = take(parser, " ( ") ? take_target(parser, end) && take(parser, " ) ")
                                        : (parser->assignment->name = take_name(parser)) != NULL;
    return has_root && take_suffixes(parser, end);
}

/* Where the operand that ends before `end` begins. A postfix ++ binds more tightly than a star. */
static long start_of_target(const struct parser *parser, long end, bool is_postfix)
{
    long at = end - 1;
    while (at >= 0 && !is(parser, at, BEFORE_A_TARGET)) {
        if (is(parser, at, " ) ] ")) {
            long open = partner(parser, at);
            if (open < 0 || is(parser, open - 1, CONTROLS))
                break;
            at = open;
        } else if (is_postfix && !is_name(parser, at) && !is(parser, at, " . -> :: ")) {
            break;
        }
        at--;
    }
    return at + 1;
}

static bool is_under_atomic_pragma(const struct parser *parser, long at)
{
    for (; at >= 0 && !is(parser, at, " ; "); at--)
        if (is(parser, at, " " ATOMIC_PRAGMA " "))
            return true;
    return false;
}

static bool parse(struct parser *parser, long sign)
{
    struct assignment *assignment = parser->assignment;
    if (is_name(parser, sign) && is(parser, sign + 1, " ( ")) {
        const struct token *callee = &parser->tokens[sign--];
        assignment->callee = string_format("%.*s", callee->length, callee->text);
        if (!is(parser, sign, " = "))
            return false;
    }
    assignment->updates = is(parser, sign, UPDATES);
    if ((!assignment->updates && !is(parser, sign, " = ")) || is_under_atomic_pragma(parser, sign))
        return false;
    bool steps_by_one = is(parser, sign, " ++ -- ");
    long start = start_of_target(parser, sign, steps_by_one);
    bool is_prefix = steps_by_one && start == sign;
    parser->at = start = is_prefix ? sign + 1 : start;
    if (!take_target(parser, is_prefix ? arrlen(parser->tokens) : sign) ||
        (!is_prefix && parser->at != sign))
        return false;
    for (long i = start; i < parser->at; i++) {
        bool apart = i > start && is_name(parser, i - 1) && is_name(parser, i);
        string_append(&assignment->text, "%s%.*s", apart ? " " : "", parser->tokens[i].length,
                      parser->tokens[i].text);
    }
    return true;
}

bool assignment_read(char *const *lines, int line, int column, struct assignment *assignment)
{
    *assignment = (struct assignment){0};
    if (line < 1 || line > arrlen(lines) || column < 1 || (size_t)column > strlen(lines[line - 1]))
        return false;
    struct parser parser = {.assignment = assignment};
    bool in_comment = false, found = false;
    int first = line > LINES_BEFORE ? line - LINES_BEFORE : 1;
    for (int i = first; i <= line + LINES_AFTER && i <= arrlen(lines); i++)
        split_line(lines[i - 1], &in_comment, &parser.tokens);
    for (long i = 0; i < arrlen(parser.tokens) && arrlen(parser.tokens) <= MOST_TOKENS; i++)
        if (parser.tokens[i].text == lines[line - 1] + column - 1)
            found = parse(&parser, i);
    arrfree(parser.tokens);
    return found;
}

void assignment_release(struct assignment *assignment)
{
    EACH (step, assignment->steps)
        free(step->member);
    arrfree(assignment->steps);
    free(assignment->text);
    free(assignment->name);
    free(assignment->callee);
}

bool assignment_is_named_in(const struct assignment *assignment, const char *line)
{
    const char *name = assignment->name;
    EACH (step, assignment->steps)
        name = step->member ?: name;
    for (size_t length; name && *line; line += length) {
        length = token_length(line);
        if (length == strlen(name) && !strncmp(line, name, length))
            return true;
    }
    return false;
}
