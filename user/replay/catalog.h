/* What a session defines and events refer to: processes, modules, frames, stacks and notes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "session/record.h"

struct image {
    uint32_t id, pid;
    uint32_t place; /* its rank in a job plus 1, or 0 */
    enum image_origin origin;
    const char *name, *path;
    uint64_t start_time, end_time; /* the latter is UINT64_MAX while it runs */
    uint64_t shutdown_time;        /* see struct shutdown_record; or UINT64_MAX */
    enum end_reason end_reason;
    uint32_t status; /* as enum end_reason says */
    bool is_paused;  /* see struct pause_record */
    uint8_t mapped;  /* the kinds of module that python_package.c has seen in it */
};

struct catalog_module {
    const char *path, *name, *build_id;
    bool has_go;
};

struct frame {
    enum frame_kind kind;
    uint32_t module;
    uint64_t address;
    uint32_t first_location, location_count; /* in `locations`, innermost first */
};

struct stack_node {
    uint32_t caller, frame;
    enum stack_root root;
};

struct note {
    enum note_kind kind;
    const char *text;
};

/* Ids index the arrays, whose entry 0 is blank. Equal strings in `strings` are one pointer. */
struct catalog {
    GStringChunk *strings;
    GHashTable *info;
    GArray *images, *modules, *frames, *stacks, *locations;
    GArray *texts;          /* const char *: the session's strings */
    GArray *notes;          /* from 0, without repeats */
    GHashTable *note_texts; /* the set of their texts */
    GHashTable *pids;
    uint32_t process_count;
    uint32_t unlisted_processes;         /* of those: the checkpoint has no image of them */
    uint64_t lost_events;                /* since the checkpoint */
    struct checkpoint_record checkpoint; /* all 0 if every event is kept */
    bool has_paused;                     /* any image */
    bool has_python;                     /* frames */
};

static inline bool record_defines_stack(enum record_kind kind)
{
    return kind == RECORD_STACK || kind == RECORD_FRAME || kind == RECORD_SYMBOL;
}

void catalog_init(struct catalog *catalog);
void catalog_clear(struct catalog *catalog);
/* Records of other kinds are ignored. To add a note while reading, feed a RECORD_NOTE. */
void catalog_feed(struct catalog *catalog, const struct record *record);
void catalog_name_frame(struct catalog *catalog, const struct symbol_record *symbol);

/* NULL if the session does not say. */
const char *catalog_info(const struct catalog *catalog, const char *key);
/* 0 if the session does not say. */
uint64_t catalog_info_number(const struct catalog *catalog, const char *key);
/* Of the machine that made the session. */
uint64_t catalog_page_bytes(const struct catalog *catalog);
/* 1 << layer for those that were recorded: all, if the session does not say. */
unsigned catalog_layers(const struct catalog *catalog);
bool catalog_has_note(const struct catalog *catalog, enum note_kind kind);
/* Whether any note says that events may be missing. */
bool catalog_has_gap(const struct catalog *catalog);

#define CATALOG_LOOKUP(name, type, array)                                                     \
    static inline const struct type *catalog_##name(const struct catalog *catalog, size_t id) \
    {                                                                                         \
        return &g_array_index(catalog->array, struct type, id);                               \
    }

CATALOG_LOOKUP(image, image, images)
CATALOG_LOOKUP(module, catalog_module, modules)
CATALOG_LOOKUP(frame, frame, frames)
CATALOG_LOOKUP(stack, stack_node, stacks)
CATALOG_LOOKUP(location, source_location, locations)
CATALOG_LOOKUP(note, note, notes)

/* "" for string 0. */
static inline const char *catalog_text(const struct catalog *catalog, size_t id)
{
    return g_array_index(catalog->texts, const char *, id);
}

static inline const char *catalog_launch_name(const struct catalog *catalog, size_t id)
{
    return id ? catalog_text(catalog, id) : "[unnamed]";
}

/* The function that holds the frame's code, whatever is inlined there; "" if it has no name. */
const char *catalog_frame_function(const struct catalog *catalog, const struct frame *frame);
