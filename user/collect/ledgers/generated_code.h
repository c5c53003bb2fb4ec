/* One image's frames that are in no file, until its perf map names them. */
#pragma once

#include <stdbool.h>

#include "binary/perf_map.h"

struct generated_code;

struct named_frame {
    uint32_t id;
    struct source_location location;
};

struct generated_code *generated_code_new(pid_t pid);
void generated_code_free(struct generated_code *code);

/* These two may run on another thread than the one that names. */
void generated_code_add(struct generated_code *code, uint32_t frame, uint64_t address);
void generated_code_forget(struct generated_code *code, uint32_t frame);
/*
 * The struct named_frame that have gained a name; unref the array. Unless `is_last`, it does not
 * read the map so often that this takes much of a processor.
 */
GArray *generated_code_name(struct generated_code *code, bool is_last);
