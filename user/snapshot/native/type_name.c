#include "snapshot/native/type_name.h"

#include <glib.h>
#include <string.h>

#define MAX_NAME_LENGTH 100
#define MAX_READ_LENGTH 8192

/* In the order of use. */
static const char *const SPELLINGS[][2] = {
    {"std::__cxx11::", "std::"},
    {"std::__1::", "std::"},
    {"(anonymous namespace)::", ""},
    {"[abi:cxx11]", ""},
    {" >", ">"},
    {"long long unsigned int", "unsigned long long"},
    {"long unsigned int", "unsigned long"},
    {"short unsigned int", "unsigned short"},
    {"long int", "long"},
    {"short int", "short"},
    {" *", "*"},
    {" &", "&"},
    {" (", "("},
    {",(", ", ("},
};

static const char *const DEFAULT_ARGUMENTS[] = {
    ", std::allocator<",      ", std::char_traits<",
    ", std::less<",           ", std::hash<",
    ", std::equal_to<",       ", std::default_delete<",
    ", (__gnu_cxx::_Lock_po", ", alloc::alloc::Global",
    ", std::hash::random::",  ", std::collections::hash::map::RandomState",
};

static int nesting_change(char c)
{
    return (c == '<' || c == '(' || c == '[') - (c == '>' || c == ')' || c == ']');
}

/* Up to the comma or bracket that ends a template argument. */
static size_t argument_length(const char *argument)
{
    const char *at = argument;
    for (int depth = 0; *at && (depth || (*at != ',' && *at != '>')); at++)
        depth += nesting_change(*at);
    return at - argument;
}

/* Empties each outermost pair of `open` and its partner. */
static void drop_nested(GString *text, char open, char close, const char *filling)
{
    g_autofree char *whole = g_strdup(text->str);
    g_string_truncate(text, 0);
    unsigned depth = 0;
    for (const char *at = whole; *at; at++) {
        if (*at == close && depth && !--depth)
            g_string_append(text, filling);
        if (!depth)
            g_string_append_c(text, *at);
        depth += *at == open;
    }
}

/* The names of C++'s standard types are in lower case, and lie in no such module. */
static void drop_rust_modules(GString *text)
{
    static const char *const CRATES[] = {"std::", "core::", "alloc::", "hashbrown::"};
    for (size_t i = 0; i < G_N_ELEMENTS(CRATES); i++) {
        for (const char *at = text->str; (at = strstr(at, CRATES[i])); at++) {
            size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz_:");
            if ((at == text->str || strchr("<([& ", at[-1])) && length > strlen(CRATES[i]) &&
                at[length - 1] == ':' && g_ascii_isupper(at[length]))
                g_string_erase(text, at - text->str, length);
        }
    }
}

const char *type_name_shorten(const char *name)
{
    g_autoptr(GString) text = g_string_new(name);
    if (text->len > MAX_READ_LENGTH)
        drop_nested(text, '<', '>', "...");
    g_string_truncate(text, MAX_READ_LENGTH);
    for (size_t i = 0; i < G_N_ELEMENTS(DEFAULT_ARGUMENTS); i++)
        for (const char *at; (at = strstr(text->str, DEFAULT_ARGUMENTS[i]));)
            g_string_erase(text, at - text->str, 1 + argument_length(at + 1));
    for (size_t i = 0; i < G_N_ELEMENTS(SPELLINGS); i++)
        g_string_replace(text, SPELLINGS[i][0], SPELLINGS[i][1], 0);
    drop_rust_modules(text);
    g_string_replace(text, "std::basic_string<char>", "std::string", 0);
    if (text->len > MAX_NAME_LENGTH)
        drop_nested(text, '<', '>', "...");
    return g_intern_string(text->str);
}

const char *type_name_payload(const char *name)
{
    g_autofree char *payload = NULL;
    const char *arguments = strchr(name, '<');
    if (g_str_has_prefix(name, "std::_Sp_counted_ptr_inplace<") ||
        g_str_has_prefix(name, "std::__1::__shared_ptr_emplace<"))
        payload = g_strndup(arguments + 1, argument_length(arguments + 1));
    return type_name_shorten(payload ?: name);
}

bool type_name_has_same_template(const char *first, const char *second)
{
    g_autoptr(GString) one = g_string_new(first), other = g_string_new(second);
    drop_nested(one, '<', '>', "");
    drop_nested(other, '<', '>', "");
    return type_name_shorten(one->str) == type_name_shorten(other->str);
}

char *type_name_bare_symbol(const char *demangled)
{
    GString *text = g_string_new(demangled);
    g_string_replace(text, "(anonymous namespace)::", "", 0);
    drop_nested(text, '(', ')', "");
    g_string_replace(text, "() const", "()", 0);
    g_string_assign(text, type_name_shorten(text->str));
    return g_string_free(text, false);
}

bool type_name_is_librarys(const char *name, bool is_rust)
{
    static const char *const OF_CPP[] = {"std::", "__gnu_cxx::", "boost::", "absl::", NULL};
    static const char *const OF_RUST[] = {
        "std::", "core::", "alloc::", "hashbrown::", "&", "*", NULL};
    for (const char *const *prefix = is_rust ? OF_RUST : OF_CPP; *prefix; prefix++)
        if (g_str_has_prefix(name, *prefix))
            return true;
    return false;
}

bool type_name_has_word(const char *name, const char *word)
{
    g_autoptr(GString) text = g_string_new(name);
    drop_nested(text, '<', '>', "");
    return strstr(g_string_ascii_down(text)->str, word) != NULL;
}
