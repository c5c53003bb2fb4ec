/*
 * Which step each image is in. Steps count from 1, and the first begins with the recording.
 *
 * A step ends at MARK_STEP, or with a range named "step start"; an image keeps to whichever it
 * uses first. One that marks no steps, such as a worker, takes those of its nearest ancestor that
 * does. An image's step never goes back.
 */
#pragma once

#include <glib.h>

#include "abi/announcement.h"
#include "session/record.h"

struct steps;

struct steps *steps_new(void);
void steps_free(struct steps *steps);

/*
 * `text` is a mark's, or NULL. Returns the running images whose step the record has ended, as
 * uint32_t, or NULL. The array lasts until the next call.
 */
const GArray *steps_feed(struct steps *steps, const struct record *record, const char *text);
/* For an image that has ended. It then counts as no image, but its descendants stay as they are. */
void steps_forget(struct steps *steps, uint32_t image);
/* The running images that are `image` or descend from it, as uint32_t; unref the array. */
GArray *steps_family(const struct steps *steps, uint32_t image);

uint32_t steps_current(const struct steps *steps, uint32_t image);
/* The image whose marks end this one's steps: itself, unless it takes an ancestor's. */
uint32_t steps_leader(const struct steps *steps, uint32_t image);
/* The most steps that any image has finished. */
uint32_t steps_finished(const struct steps *steps);
