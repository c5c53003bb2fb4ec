/*
 * A double of the kernel's side of ioctl. The caller says what the driver will answer, and the
 * double writes that over the request. test_drivers.py presents ordinary nodes as the drivers'.
 */
#pragma once

#include <fcntl.h>
#include <sys/ioctl.h>

#include "../truth.h"

struct answer {
    const void *reply; /* NULL leaves the request as it is */
    size_t size;
    int error;
    void (*meanwhile)(void);
};

void double_will(struct answer answer);

#define ANSWERED(descriptor, command, request, reply)                \
    (double_will((struct answer){&(reply), sizeof(reply), 0, NULL}), \
     MUST(ioctl(descriptor, command, &(request)) == 0))
#define ACCEPTED(descriptor, command, request) MUST(ioctl(descriptor, command, &(request)) == 0)
#define REFUSED(descriptor, command, request, number) \
    (double_will((struct answer){.error = (number)}), \
     MUST(ioctl(descriptor, command, &(request)) < 0))

/* A block's name in the truth is any number. */
#define MADE(name, size) ALLOCATED((void *)(uintptr_t)(name), size)
#define GONE(name) releasing((void *)(uintptr_t)(name))

static inline int open_node(const char *path)
{
    int descriptor = open(path, O_RDWR | O_NOCTTY);
    MUST(descriptor >= 0);
    return descriptor;
}
