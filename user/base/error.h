/*
 * Errors are GErrors whose message names the cause and, where there is one, the fix.
 * Callers add context with g_prefix_error(). Only cli/ prints them or exits.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The code is an errno value, or 0 where no system call failed. */
#define MEMTRACE_ERROR g_quark_from_static_string("memtrace")

G_GNUC_PRINTF(3, 4) void error_set(GError **error, int code, const char *format, ...);
/* Appends ": " and the text of errno. */
G_GNUC_PRINTF(2, 3) void error_set_errno(GError **error, const char *format, ...);

static inline bool error_result(void)
{
    return false;
}

/* These yield false, for `return failure(error, ...)`; as macros, static analysis sees that. */
#define failure(error, ...) (error_set(error, 0, __VA_ARGS__), error_result())
#define failure_errno(error, ...) (error_set_errno(error, __VA_ARGS__), error_result())
