#include "import/cell_number.h"

#include <glib.h>
#include <string.h>

#define GROUP_DIGITS 3
#define MAX_DIGITS 20

static const char *const GROUP_MARKS[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (g_ascii_isdigit(text[count]))
        count++;
    return count;
}

static bool add_digits(uint64_t *value, const char *digits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, digits[i] - '0', value))
            return false;
    return true;
}

/* The digits of the group of thousands at `at`, or NULL. */
static const char *next_group(const char *at)
{
    for (size_t i = 0; i < G_N_ELEMENTS(GROUP_MARKS); i++)
        if (g_str_has_prefix(at, GROUP_MARKS[i]) &&
            count_digits(at + strlen(GROUP_MARKS[i])) == GROUP_DIGITS)
            return at + strlen(GROUP_MARKS[i]);
    return NULL;
}

static bool scale(struct cell_number *number, const char *decimals, size_t count,
                  const char *exponent_text)
{
    guint64 exponent = 0;
    if (exponent_text && !g_ascii_string_to_unsigned(exponent_text + (*exponent_text == '+'), 10, 0,
                                                     MAX_DIGITS - 1, &exponent, NULL))
        return false;
    size_t whole = MIN(count, exponent);
    if (strspn(decimals + whole, "0") < count - whole ||
        !add_digits(&number->value, decimals, whole))
        return false;
    for (; whole < exponent; whole++)
        number->grain *= 10;
    return !__builtin_mul_overflow(number->value, number->grain, &number->value);
}

bool cell_number_parse(const char *text, struct cell_number *number)
{
    *number = (struct cell_number){0, 1};
    text += *text == '\'';
    if (!g_ascii_strncasecmp(text, "0x", 2))
        return g_ascii_isxdigit(text[2]) &&
               g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &number->value, NULL);
    size_t count = count_digits(text);
    if (!count || !add_digits(&number->value, text, count))
        return false;
    const char *at = text + count, *exponent = strpbrk(at, "eE");
    if (!*at)
        return true;
    for (const char *group; !exponent && (group = next_group(at)); at = group + GROUP_DIGITS)
        /* 1000.000 shows that the 1.000 of another row may be no thousand. */
        if (count > GROUP_DIGITS || !add_digits(&number->value, group, GROUP_DIGITS))
            return false;
    const char *decimals = at + (*at == '.' || *at == ',');
    count = count_digits(decimals);
    return (exponent ? decimals + count == exponent : !decimals[count]) &&
           scale(number, decimals, count, exponent ? exponent + 1 : NULL);
}
