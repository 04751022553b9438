#include "harness/program/demangle.h"

#include "harness/common/memory.h"

#include <ctype.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Red Hat puts it */
#endif

static size_t starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? 0 : strlen(prefix);
}

/* The length of "operator<<" or the like at `at`, whose brackets open nothing; or 0. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = {"()", "<=>", "<<=", ">>=", "->*", "<<",
                                        ">>", "<=",  ">=",  "->",  "<",   ">"};
    size_t word = starts_with(at, "operator");
    if (!word || (at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
        return 0;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(at + word, signs[i]))
            return word + strlen(signs[i]);
    return 0;
}

/* Just past the bracket that closes the one at `at`. Within parentheses, < and > may be signs. */
static const char *skip_brackets(const char *name, const char *at)
{
    int angles = 0, parentheses = 0;
    do {
        size_t sign = operator_length(name, at) + starts_with(at, "->");
        parentheses += (*at == '(') - (*at == ')');
        angles += parentheses ? 0 : (*at == '<') - (*at == '>');
        at += sign ? sign : 1;
    } while (*at && (angles > 0 || parentheses > 0));
    return at;
}

static size_t noise_length(const char *at)
{
    static const char *const noise[] = {"(anonymous namespace)::", "__cxx11::", "[abi:cxx11]"};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        length += starts_with(at, noise[i]);
    return length;
}

/* Empties template arguments and drops parameters. Rust's leading <Type as Trait> stays. */
static char *shorten(const char *name)
{
    char *shorter = allocate(strlen(name) + 2), *end = shorter;
    for (const char *at = name; *at;) {
        size_t kept = operator_length(name, at);
        if (noise_length(at)) {
            at += noise_length(at);
        } else if (*at == '(') {
            at = skip_brackets(name, at);
            at += starts_with(at, " const");
        } else if (*at == '<' && at > name) {
            at = skip_brackets(name, at);
            end = stpcpy(end, "<>");
        } else {
            end = mempcpy(end, at, kept ? kept : 1);
            at += kept ? kept : 1;
        }
    }
    return shorter;
}

/*
 * Respells a shortened name of Rust's v0 scheme as the older scheme has it, so that findings and
 * recipes outlive a change of compiler: <a::B>::c::<>::{closure#0} is a::B::c::{{closure}}.
 */
static char *respell_rust(const char *name)
{
    const char *after_type = *name == '<' ? skip_brackets(name, name) : name;
    size_t type_length = after_type - name;
    bool is_method = type_length && !memchr(name, ' ', type_length) &&
                     (isalpha((unsigned char)name[1]) || name[1] == '_');
    char *respelt = allocate(strlen(name) + 1), *end = respelt;
    for (const char *at = name + is_method; *at;) {
        if (starts_with(at, "::<>")) {
            at += strlen("::<>");
        } else if (starts_with(at, "{closure#") && isdigit((unsigned char)at[9]) &&
                   strchr(at, '}')) {
            at = strchr(at, '}') + 1;
            end = stpcpy(end, "{{closure}}");
        } else if (is_method && at + 1 == after_type) {
            at++;
        } else {
            *end++ = *at++;
        }
    }
    return respelt;
}

/* Rust's older symbols have dots of their own, in pairs. */
size_t demangle_stem_length(const char *symbol)
{
    size_t length = *symbol ? 1 + strcspn(symbol + 1, ".@") : 0;
    while (starts_with(symbol + length, ".."))
        length += 2 + strcspn(symbol + length + 2, ".@");
    return length;
}

char *demangle_function(const char *symbol)
{
    AUTO_FREE char *stem = string_format("%.*s", (int)demangle_stem_length(symbol), symbol);
    AUTO_FREE char *plain = cplus_demangle(stem, DMGL_AUTO);
    if (!plain || !starts_with(stem, "_R"))
        return shorten(plain ? plain : stem);
    AUTO_FREE char *shorter = shorten(plain);
    return respell_rust(shorter);
}

char *demangle_variable(const char *symbol)
{
    /* For a static in a C function, gcc writes "count.0" and clang writes "function.count". */
    const char *rest = symbol + demangle_stem_length(symbol);
    bool qualified = *rest == '.' && !isdigit((unsigned char)rest[1]) &&
                     !starts_with(rest, ".lto_priv.") && !starts_with(rest, ".llvm.") &&
                     !starts_with(rest, ".__uniq.");
    return demangle_function(qualified ? rest + 1 : symbol);
}

const char *unqualified(const char *name)
{
    for (const char *colons; (colons = strstr(name, "::"));)
        name = colons + 2;
    return name;
}
