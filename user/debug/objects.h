/* The ELF files in the stopped process: those that it maps, and those that the user has placed. */
#pragma once

#include <sys/types.h>

#include "binary/symbolizer.h"
#include "process/cpython.h"
#include "process/native_stack.h"
#include "process/symbolizers.h"
#include "thread/registers.h"

struct objects;

/* `symbol_paths` ends in NULL. It is borrowed, and may grow. */
struct objects *objects_new(const GPtrArray *symbol_paths);
void objects_free(struct objects *objects);
struct module_cache *objects_modules(const struct objects *objects);
struct symbolizers *objects_symbolizers(const struct objects *objects);

static inline bool object_is_placed(const struct code_range *object)
{
    return !object->module->id;
}

/* Looks at the process through one of its threads. What follows holds until the next scan. */
bool objects_scan(struct objects *objects, pid_t pid, pid_t tid, bool has_placed, GError **error);
/* struct code_range, with code and data: the placed ones, and then the mapped in rising order, the
 * program first. */
const GArray *objects_list(const struct objects *objects);
/* The first of them that covers the address, or NULL. */
const struct code_range *objects_find(const struct objects *objects, uint64_t address);
/* Even where the process itself may not read. */
bool objects_read(const struct objects *objects, uint64_t address, void *bytes, size_t size);
/* stack_walk(), with the rules of the placed ones too. */
unsigned objects_walk(const struct objects *objects, const struct thread_registers *registers,
                      uint32_t depth, struct native_stack *stack);
/* The code of the Python whose frames are read, or NULL. */
const struct code_range *objects_python(const struct objects *objects);
/* Where this version's recorder lies, or 0. */
uint64_t objects_recorder(const struct objects *objects);

/* Takes `file` to lie at `bias` from the next scan on, and no longer anywhere else. */
void objects_place(struct objects *objects, struct elf_file *file, uint64_t bias);
void objects_forget_placed(struct objects *objects);
/* The placed ones alone, as struct code_range. */
const GArray *objects_placed(const struct objects *objects);

/* Its separate debug file, or NULL. Unref it. */
struct elf_file *objects_debug_file(const struct objects *objects, const struct code_range *object);
