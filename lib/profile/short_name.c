#include "lib/profile/short_name.h"

#include <ctype.h>

#include "lib/base/memory.h"
#include "lib/base/sink.h"
#include "lib/base/text.h"

#define OPERATOR "operator"

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

/* The length of what starts at @at, so that the brackets of "operator<<" and "->" are never met alone. */
static size_t token_length(const char *name, const char *at)
{
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "->", "<", ">"};
    if (at[0] == '-' && at[1] == '>')
        return 2;
    if (*at != 'o' || !text_starts_with(at, OPERATOR) || (at > name && is_word_byte(at[-1])))
        return 1;
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++)
        if (text_starts_with(at + strlen(OPERATOR), symbols[i]))
            return strlen(OPERATOR) + strlen(symbols[i]);
    return 1;
}

/* Not Rust's "<T as Trait>::f" and "::<impl T>", Java's "<init>", or a script's "<module>". */
static bool opens_arguments(const char *name, const char *at)
{
    if (*at != '<' || at == name)
        return false;
    if (at[-1] == ':')
        return !text_starts_with(at, "<impl ") && !text_starts_with(at, "<init>") &&
               !text_starts_with(at, "<clinit>");
    /* "operator()<T>", "f[abi:cxx11]<T>", "operator==<T>" and "operator<< <T>". */
    return is_word_byte(at[-1]) || strchr(")]=+-*", at[-1]) ||
           (at[-1] == ' ' && at > name + 1 && at[-2] == '<');
}

/* Returns the bracket that closes the one at @at, or NULL. Within parentheses, < and > may compare. */
static const char *find_closing(const char *name, const char *at)
{
    for (int angles = 0, parentheses = 0; *at; at += token_length(name, at)) {
        parentheses += (*at == '(') - (*at == ')');
        angles += parentheses ? 0 : (*at == '<') - (*at == '>');
        if (!angles)
            return at;
    }
    return NULL;
}

char *short_name(const char *name)
{
    if (!strchr(name, '<'))
        return string_copy(name);
    struct sink shortened;
    sink_init_memory(&shortened);
    const char *copied = name;
    for (const char *at = name; *at; at += token_length(name, at)) {
        if (!opens_arguments(name, at))
            continue;
        const char *closing = find_closing(name, at);
        if (!closing)
            break;
        sink_write(&shortened, copied, (size_t)(at + 1 - copied));
        sink_string(&shortened, closing > at + 1 ? SHORT_NAME_GAP : "");
        copied = at = closing;
    }
    sink_string(&shortened, copied);
    return sink_take(&shortened, NULL);
}

/* A closure's or a hash's "name" says nothing without the function before it. */
static bool is_own_name(const char *part)
{
    enum {
        HASH_DIGITS = 16
    };
    return is_word_byte(*part) ? *part != 'h' || strspn(part + 1, "0123456789abcdef") != HASH_DIGITS
                               : *part == '~';
}

const char *name_without_scope(const char *name)
{
    const char *own = name;
    int depth = 0;
    for (const char *at = name; *at; at += token_length(name, at)) {
        if (is_word_byte(*at))
            continue;
        depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
        if (depth == 0 && text_starts_with(at, "::") && is_own_name(at + 2))
            own = at + 2;
        if (text_starts_with(own, OPERATOR " "))
            break;
    }
    return own;
}
