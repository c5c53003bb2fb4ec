/* Finds what the names of watches stand for in a traced image. */
#pragma once

#include "collect/options/watch_spec.h"
#include "process/tracee.h"

struct variable {
    uint64_t address, size;
};

/* By its name in the source, or its symbol. The size is 0 where the file gives none. */
bool variable_find(const struct code_range *range, const char *name, struct variable *variable);

struct function_matcher;

/* `specs` (struct host_watch_spec) must outlast it. */
struct function_matcher *function_matcher_new(const GArray *specs);
void function_matcher_free(struct function_matcher *matcher);
/* 1 << index for each alloc= whose function, inlined or not, a frame of an event is in. */
uint32_t function_matcher_test(struct function_matcher *matcher, const struct tracee *tracee,
                               uint64_t frame);
