/* Lets a record outlast the texts that it was given with. */
#pragma once

#include <glib.h>

#include "session/record.h"

/* Points `record` at copies, which are added to `copies` for g_free(). */
void record_copy_texts(GPtrArray *copies, struct record *record);
