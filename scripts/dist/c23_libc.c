/*
 * What is compiled against glibc 2.38 or later calls these under new names. They differ only in
 * taking 0b as a prefix. The headers would redirect the old names here, so none is included.
 */

#include <stdarg.h>

#define FORWARD(type, name, parameters, arguments)                         \
    type old_##name parameters __asm__(#name), __isoc23_##name parameters; \
    type __isoc23_##name parameters                                        \
    {                                                                      \
        return old_##name arguments;                                       \
    }
#define CONVERSION(type, name) \
    FORWARD(type, name, (const void *text, void *end, int base), (text, end, base))
#define CONVERSION_IN_LOCALE(type, name)                                        \
    FORWARD(type, name, (const char *text, char **end, int base, void *locale), \
            (text, end, base, locale))
#define SCAN(name)                                                       \
    int __isoc99_v##name(void *input, const char *format, va_list list); \
    int __isoc23_##name(void *input, const char *format, ...);           \
    int __isoc23_##name(void *input, const char *format, ...)            \
    {                                                                    \
        va_list list;                                                    \
        va_start(list, format);                                          \
        int count = __isoc99_v##name(input, format, list);               \
        va_end(list);                                                    \
        return count;                                                    \
    }

CONVERSION(long, strtol)
CONVERSION(long long, strtoll)
CONVERSION(unsigned long, strtoul)
CONVERSION(unsigned long long, strtoull)
CONVERSION(long, wcstol)
CONVERSION_IN_LOCALE(long long, strtoll_l)
CONVERSION_IN_LOCALE(unsigned long long, strtoull_l)
SCAN(fscanf)
SCAN(sscanf)
