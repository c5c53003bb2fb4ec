/* Pointers that a program has given the kernel, and may have kept no copy of. */
#pragma once

#include "snapshot/model/address_space.h"

struct kernel_objects;

/* Lists a process's descriptors, which may be many, and so is done before it is stopped. */
struct kernel_objects *kernel_objects_find(pid_t tid);
void kernel_objects_free(struct kernel_objects *objects);
DEFINE_OWNED(kernel_objects, kernel_objects_free)

/*
 * Adds the data of epoll sets and the values of timers to `kernel_words`. Returns why there may be
 * more that cannot be seen, to follow "as"; or NULL.
 */
const char *kernel_words_read(struct address_space *space, const struct kernel_objects *objects);
/* Whether it has set up Linux's native asynchronous I/O. */
bool kernel_has_aio(const GArray *regions);
