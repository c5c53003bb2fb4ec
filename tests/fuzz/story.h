/* A made-up training job, with something for every analyzer to find. */
#pragma once

#include <glib.h>

/* An array of struct record. */
GArray *story_records(void);
