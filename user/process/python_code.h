/*
 * The code objects that one image's threads have described; see python_state.h. Each is sent once,
 * and offsets become lines here, as line tables differ by version and are too much for BPF.
 */
#pragma once

#include <stdbool.h>

#include "abi/python_state.h"
#include "base/source_location.h"

/* A program may make code without end. Past this, new code has no name. */
#define MAX_PYTHON_MIB 256

struct python_codes;

struct python_codes *python_codes_new(void);
void python_codes_free(struct python_codes *codes);

/* For an event of PYTHON_CODE_ROW. Returns whether that has used up the room for code. */
bool python_codes_add(struct python_codes *codes, const struct event *event);

/*
 * Forgets those that have not been described since the last sweep. If true, raise the image's
 * `generation` (python_layout.h), so that its threads describe again what they still run. False,
 * and nothing changes, if none has been described: a thread may be stopped in the middle of a walk.
 */
bool python_codes_sweep(struct python_codes *codes);

/*
 * Where a frame of Python 3.`minor` stands, in UTF-8; clear it afterwards. False for one that
 * Python itself does not show.
 */
bool python_codes_locate(const struct python_codes *codes, unsigned minor, uint64_t frame,
                         struct source_location *place);
