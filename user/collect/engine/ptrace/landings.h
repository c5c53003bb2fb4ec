/* Chooses the landing (code/landing.h) for the hooks of one range of code. */
#pragma once

#include "code/landing.h"
#include "process/module_table.h"
#include "process/tracee.h"

/*
 * One with `room` for arguments, at its run-time address; that is 0 if there is none. `cache`
 * frees its values with g_free().
 */
struct landing landing_choose(struct module_table *cache, const struct tracee *tracee,
                              const struct code_range *hooked, uint32_t room);
/* Whether the program's loader has yet to map glibc or libstdc++, which have landings. */
bool landing_may_come(const struct tracee *tracee, const struct code_range *hooked);
