/* Puts the trapper (arch/x86_64/trapper/trapper.h) into the images that need it, and directs it. */
#pragma once

#include "collect/engine/ptrace/channel.h"
#include "collect/ledgers/notes.h"

/* Fails if the options ask for accesses that certainly cannot be traced. */
bool trapper_check_options(const struct collect_options *options, GError **error);
/* Whether the image has, or may come to have, blocks to trap. */
bool trapper_is_wanted(const struct collect_options *options, const struct probe_table *table,
                       const struct tracee *tracee, struct notes *notes);

/*
 * The trapper that a stopped thread has from its parent or from an earlier run, or 0. Such a
 * process can be made to call the kernel only from there.
 */
uint64_t trapper_find(const struct tracee *tracee, pid_t tid);
bool trapper_load(const struct tracee *tracee, struct injection *injection, uint64_t *address,
                  GError **error);
uint64_t trapper_code_size(void);
/* It starts at the next event. */
void trapper_connect(struct channel *channel, const struct collect_options *options,
                     uint64_t trapper, uint64_t recorder);
/* Tells it where the new code has the function of --allocated-by. False if nowhere. */
bool trapper_follow_code(struct channel *channel, const struct tracee *tracee, const char *function,
                         struct notes *notes);
