/* Scope-bound resources, beside GLib's g_autofree and g_autoptr. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

/* `OWNED(elf_file) *file = ...` is released by the function given to DEFINE_OWNED. */
#define OWNED(name) __attribute__((cleanup(name##_cleanup))) struct name
#define DEFINE_OWNED(name, release)                          \
    static inline void name##_cleanup(struct name **pointer) \
    {                                                        \
        if (*pointer)                                        \
            release(*pointer);                               \
    }

#define OWNED_FD __attribute__((cleanup(close_fd))) int

static inline void close_fd(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
