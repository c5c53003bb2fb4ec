#include "windows/follower.h"

#include "replay/python_package.h"
#include "session/reader.h"

static const struct analysis_options OPTIONS = {.analyses = ANALYSIS_LEAKS};

struct open_window {
    struct followed_window window;
    uint32_t number;
};

struct follower {
    char *session;
    struct session_reader *reader;
    struct slice_source source;
    uint32_t pid, image;      /* the latter is the process's latest; or 0 */
    const char *no_allocator; /* that image's note of this kind; or NULL */
    GPtrArray *windows;
};

static void free_window(void *pointer)
{
    struct followed_window *window = pointer;
    slice_free(window->slice);
    analysis_free(window->analysis);
    replay_free(window->replay);
    g_free(pointer);
}

static bool open_source(struct follower *follower, GError **error)
{
    follower->source = (struct slice_source){.ledgers = SLOTS_NEW(struct ledger_record)};
    follower->image = 0;
    catalog_init(&follower->source.catalog);
    return (follower->reader = session_reader_open(follower->session, error));
}

static void close_source(struct follower *follower)
{
    g_array_unref(follower->source.ledgers);
    catalog_clear(&follower->source.catalog);
    g_clear_pointer(&follower->reader, session_reader_free);
}

struct follower *follower_new(const char *session, uint32_t pid, GError **error)
{
    OWNED(follower) *follower = g_new(struct follower, 1);
    *follower = (struct follower){g_strdup(session), .pid = pid,
                                  .windows = g_ptr_array_new_with_free_func(free_window)};
    return open_source(follower, error) ? g_steal_pointer(&follower) : NULL;
}

void follower_free(struct follower *follower)
{
    g_ptr_array_unref(follower->windows);
    close_source(follower);
    g_free(follower->session);
    g_free(follower);
}

static void define(struct follower *follower, const struct record *record)
{
    struct catalog *catalog = &follower->source.catalog;
    catalog_feed(catalog, record);
    python_package_feed(catalog, record);
    if (record->kind == RECORD_LEDGER) {
        struct ledger_record ledger = record->ledger;
        ledger.device = g_string_chunk_insert_const(catalog->strings, ledger.device);
        *SLOT(follower->source.ledgers, struct ledger_record, ledger.id) = ledger;
    } else if (record->kind == RECORD_IMAGE_START && record->image_start.pid == follower->pid) {
        follower->image = record->image_start.id;
        follower->no_allocator = NULL;
    } else if (record->kind == RECORD_NOTE && record->note.kind == NOTE_NO_ALLOCATOR &&
               record->note.image == follower->image) {
        follower->no_allocator = g_string_chunk_insert_const(catalog->strings, record->note.text);
    }
}

static bool check_process(const struct follower *follower, GError **error)
{
    const struct catalog *catalog = &follower->source.catalog;
    if (!follower->image || catalog_image(catalog, follower->image)->end_time != UINT64_MAX)
        return failure(error, "the collector does not record process %u", follower->pid);
    if (catalog_info(catalog, INFO_SESSION_CUT))
        return failure(error, "the session has reached its --max-session-size");
    return !follower->no_allocator || failure(error, "%s", follower->no_allocator);
}

bool follower_catch_up(struct follower *follower, GError **error)
{
    /* Under --keep, what came since the last window may be gone. */
    if (!follower->reader ||
        (!follower->windows->len && session_reader_is_outdated(follower->reader))) {
        close_source(follower);
        if (!open_source(follower, error))
            return false;
    }
    if (!session_reader_catch_up(follower->reader))
        return failure(error, "the collector has stopped recording, or does not answer");
    for (const struct record *record; (record = session_reader_next(follower->reader));) {
        follower->source.time = record->time;
        if (record->kind != RECORD_ALLOCATION && record->kind != RECORD_RELEASE)
            define(follower, record);
        for (guint i = 0; i < follower->windows->len; i++)
            slice_feed(((struct followed_window *)follower->windows->pdata[i])->slice, record);
    }
    const char *detail;
    if (session_reader_state(follower->reader, &detail) == SESSION_DAMAGED)
        return failure(error, "%s", detail);
    return check_process(follower, error);
}

bool follower_is_paused(const struct follower *follower)
{
    return catalog_image(&follower->source.catalog, follower->image)->is_paused;
}

struct followed_window *follower_open(struct follower *follower, uint32_t number)
{
    follower_close(follower, number);
    struct open_window *open = g_new(struct open_window, 1);
    struct followed_window *window = &open->window;
    open->number = number;
    window->replay = replay_new(WHOLE_SESSION);
    window->analysis = analysis_start(window->replay, &OPTIONS);
    window->slice = slice_new(&follower->source, follower->image, window->replay);
    g_ptr_array_add(follower->windows, open);
    return window;
}

struct followed_window *follower_find(const struct follower *follower, uint32_t number)
{
    for (guint i = 0; i < follower->windows->len; i++) {
        struct open_window *open = follower->windows->pdata[i];
        if (open->number == number)
            return &open->window;
    }
    return NULL;
}

void follower_close(struct follower *follower, uint32_t number)
{
    g_ptr_array_remove(follower->windows, follower_find(follower, number));
}
