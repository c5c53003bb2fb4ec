#include "debug/values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The fewest digits that read back as the same number. */
static char *format_real(double value, int least_digits, gboolean is_single)
{
    for (int digits = least_digits;; digits++) {
        char *text = g_strdup_printf("%.*g", digits, value);
        double read = g_ascii_strtod(text, NULL);
        if (!isfinite(value) || (is_single ? (float)read : read) == value)
            return text;
        g_free(text);
    }
}

static float single_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static char *format_float16(uint64_t bits, G_GNUC_UNUSED unsigned bytes)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return g_strdup_printf("%.5g", bits >> 15 ? -size : size);
}

static char *format_bfloat16(uint64_t bits, G_GNUC_UNUSED unsigned bytes)
{
    return g_strdup_printf("%.4g", single_of(bits << 16));
}

static char *format_float32(uint64_t bits, G_GNUC_UNUSED unsigned bytes)
{
    return format_real(single_of(bits), 6, TRUE);
}

static char *format_float64(uint64_t bits, G_GNUC_UNUSED unsigned bytes)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return format_real(value, 15, FALSE);
}

static char *format_signed(uint64_t bits, unsigned bytes)
{
    unsigned spare = 64 - 8 * bytes;
    return g_strdup_printf("%" PRId64, (int64_t)(bits << spare) >> spare);
}

static char *format_unsigned(uint64_t bits, G_GNUC_UNUSED unsigned bytes)
{
    return g_strdup_printf("%" PRIu64, bits);
}

static char *format_hex(uint64_t bits, unsigned bytes)
{
    return g_strdup_printf(bytes == 1 ? "%02" PRIx64 : "0x%" PRIx64, bits);
}

static const struct value_type TYPES[] = {
    {"float16", 2, 11, 4, format_float16},
    {"bfloat16", 2, 11, 4, format_bfloat16},
    {"float32", 4, 14, 4, format_float32},
    {"float64", 8, 24, 2, format_float64},
    {"int8", 1, 4, 8, format_signed},
    {"int16", 2, 6, 8, format_signed},
    {"int32", 4, 11, 4, format_signed},
    {"int64", 8, 20, 2, format_signed},
    {"uint8", 1, 3, 8, format_unsigned},
    {"uint16", 2, 5, 8, format_unsigned},
    {"uint32", 4, 10, 4, format_unsigned},
    {"uint64", 8, 20, 2, format_unsigned},
    {"hex", 1, 2, 16, format_hex},
    {"pointer", 8, 18, 2, format_hex},
    {"string", 1, 0, 0, NULL},
};

const struct value_type *value_type_find(const char *name)
{
    size_t length = strlen(name) - (g_str_has_suffix(name, "[]") ? 2 : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (strlen(TYPES[i].name) == length && !g_ascii_strncasecmp(name, TYPES[i].name, length))
            return &TYPES[i];
    return NULL;
}
