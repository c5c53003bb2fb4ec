#include "base/error.h"

#include <errno.h>

#include "base/text.h"

void error_set(GError **error, int code, const char *format, ...)
{
    g_autofree char *message = FORMAT_ARGUMENTS(format);
    g_propagate_error(error, g_error_new_literal(MEMTRACE_ERROR, code, message));
}

void error_set_errno(GError **error, const char *format, ...)
{
    int code = errno;
    g_autofree char *context = FORMAT_ARGUMENTS(format);
    error_set(error, code, "%s: %s", context, g_strerror(code));
}
