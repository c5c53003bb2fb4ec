/* Kprobes on the ioctl entry points of the drivers that are loaded, in place of libc's `ioctl`. */
#pragma once

#include "abi/bpf_maps.h"
#include "collect/engine/uprobe/programs.h"
#include "collect/pipeline/recording.h"
#include "collect/probes/sites.h"
#include "process/tracee.h"

struct kprobes;
struct link_closer;

/*
 * Fails unless some known driver is loaded and all of them can be probed. Nothing runs on them
 * before kprobes_attach().
 */
struct kprobes *kprobes_open(GError **error);
bool kprobes_attach(struct kprobes *kprobes, const struct programs *programs, GError **error);
void kprobes_free(struct kprobes *kprobes, struct link_closer *closer);
/* The entry points, joined by commas. */
char *kprobes_names(const struct kprobes *kprobes);
/* Tries them, and returns a line for `doctor`. */
char *kprobes_examine(void);

/* The row of libc's `ioctl`, or 0 if the table has none. */
uint32_t kprobes_replaced_row(const struct probe_table *table);
/* For a new image, and after each change of its code. */
bool kprobes_follow(const struct kprobes *kprobes, const struct tracee *tracee, unsigned slot,
                    const struct probe_table *table, GError **error);
/* At an image's end: notes what the kprobes may have missed of it. */
void kprobes_note_gaps(const struct kprobes *kprobes, const struct tracee *tracee,
                       const struct process_slot *process, struct notes *notes);
