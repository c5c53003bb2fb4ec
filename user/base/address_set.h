/*
 * A set of addresses for the per-event path. It keeps a bitmap for each page, so that blocks which
 * are neighbours in a heap share cache lines here too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct address_set;

struct address_set *address_set_new(void);
void address_set_free(struct address_set *set);
DEFINE_OWNED(address_set, address_set_free)

bool address_set_contains(const struct address_set *set, uint64_t address);
/* Both return whether the set has changed. */
bool address_set_add(struct address_set *set, uint64_t address);
bool address_set_remove(struct address_set *set, uint64_t address);
void address_set_foreach(const struct address_set *set, void (*visit)(void *, uint64_t),
                         void *context);
