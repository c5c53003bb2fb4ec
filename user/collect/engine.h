/* A way to get events out of processes. All calls come from the controlling thread. */
#pragma once

#include <signal.h>

#include "collect/notes.h"
#include "collect/process/image.h"

struct engine_context {
    const struct collect_options *options;
    const struct probe_table *table;
    bool supervised;
    /* Set between open() and start(). */
    struct recording *recording;
    struct notes *notes;
};

/* The first member of each engine's own state. */
struct engine {
    const struct engine_class *class;
};

struct engine_class {
    const char *name;
    /* Whether this user can run it here; `findings` gains lines for `doctor`. */
    bool (*check)(GPtrArray *findings, GError **error);
    /* `context` outlasts the engine, and the engine outlasts the recording. */
    struct engine *(*open)(const struct engine_context *context, GError **error);
    void (*start)(struct engine *engine);
    void (*free)(struct engine *engine);

    /* Makes ready for an image, and yields its filter. No event comes before place_probes(). */
    bool (*add_image)(struct engine *engine, struct image *image, uint32_t **filter,
                      GError **error);
    /* Follows a change of the image's code or of its anchor. */
    bool (*place_probes)(struct engine *engine, struct image *image, GError **error);
    /* No event of the image is sent after this. */
    void (*remove_image)(struct engine *engine, struct image *image);
    /* Whether a signal is the engine's own, sent to hold a thread while its libraries change. */
    bool (*claim_signal)(struct engine *engine, struct image *image, const siginfo_t *signal);
};

/* Ends with NULL. */
extern const struct engine_class *const ENGINES[];

/* Opens the engine that the options name, or for "auto" the best one that works. */
struct engine *engine_open(struct engine_context *context, GError **error);
bool engine_name_check(const char *name, GError **error);
