#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char SIZE_PREFIXES[] = "KMGTPE";

/* Plain decimals only: strtold() alone would also take signs, exponents, hex and "inf". */
static const char *read_decimal(const char *text, long double *value)
{
    char *end;
    *value = strtold(text, &end);
    if (end == text || (size_t)(end - text) != strspn(text, "0123456789."))
        return NULL;
    return end + strspn(end, " ");
}

static bool read_size_unit(const char *unit, long double *value)
{
    const char *prefix = *unit ? strchr(SIZE_PREFIXES, g_ascii_toupper(*unit)) : NULL;
    if (prefix) {
        *value *= (long double)(UINT64_C(1) << (10 * (prefix - SIZE_PREFIXES + 1)));
        unit += g_ascii_tolower(unit[1]) == 'i' ? 2 : 1;
    }
    return !*unit || !g_ascii_strcasecmp(unit, "b");
}

bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
    long double value;
    const char *unit = read_decimal(text, &value);
    if (!unit || !read_size_unit(unit, &value))
        return failure(error, "'%s' is not a size; write it like 4096, 4k, 4KiB or 1.5G", text);
    if (value > (long double)INT64_MAX)
        return failure(error, "'%s' is too large; sizes end below 8 EiB", text);
    *bytes = (uint64_t)value;
    return true;
}

bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count, GError **error)
{
    if (!g_ascii_string_to_unsigned(text, 10, least, most, count, NULL))
        return failure(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
                       least, most);
    return true;
}

bool parse_seconds(const char *text, uint64_t *nanoseconds, GError **error)
{
    long double value;
    const char *unit = read_decimal(text, &value);
    if (!unit || (*unit && g_ascii_strcasecmp(unit, "s") != 0) || value > 1e9L)
        return failure(error, "'%s' is not a number of seconds; write it like 5 or 0.25", text);
    *nanoseconds = (uint64_t)(value * NS_PER_SECOND + 0.5L);
    return true;
}

bool parse_duration(const char *text, uint64_t *nanoseconds, GError **error)
{
    static const struct {
        const char *name;
        long double seconds;
    } UNITS[] = {{"", 1},     {"ms", 1e-3L}, {"s", 1},    {"m", 60},
                 {"min", 60}, {"h", 3600},   {"d", 86400}};
    long double value;
    const char *unit = read_decimal(text, &value);
    for (size_t i = 0; unit && i < G_N_ELEMENTS(UNITS); i++) {
        if (!g_ascii_strcasecmp(unit, UNITS[i].name) && value * UNITS[i].seconds <= 1e9L) {
            *nanoseconds = (uint64_t)(value * UNITS[i].seconds * NS_PER_SECOND + 0.5L);
            return true;
        }
    }
    return failure(error, "'%s' is not a duration; write it like 500ms, 30s, 5m or 2h", text);
}

struct size_text format_size(uint64_t bytes)
{
    struct size_text result;
    if (bytes < KIB) {
        snprintf(result.text, sizeof result.text, "%" PRIu64 " B", bytes);
        return result;
    }
    double value = (double)bytes / KIB;
    const char *prefix = SIZE_PREFIXES;
    for (; value >= 1023.95; prefix++)
        value /= KIB;
    snprintf(result.text, sizeof result.text, "%.1f %ciB", value, *prefix);
    return result;
}

struct size_text format_estimate(uint64_t bytes, bool is_estimated)
{
    struct size_text result;
    g_snprintf(result.text, sizeof result.text, "%s%s", is_estimated ? "~" : "", SIZE_TEXT(bytes));
    return result;
}

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

struct count_text format_count(uint64_t count)
{
    struct count_text result = {0};
    char digits[sizeof "18446744073709551615"], *out = result.text;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}
