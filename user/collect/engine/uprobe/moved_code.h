/* The collector's part of bpf/moved_code.h. */
#pragma once

#include "abi/bpf_maps.h"
#include "collect/ledgers/notes.h"
#include "process/module_table.h"
#include "process/tracee.h"

/* If the process waits with a copy of its code: repairs that, and lets it go on. */
void moved_code_repair(const struct tracee *tracee, struct process_slot *process,
                       const struct module_table *plans, struct notes *notes);
