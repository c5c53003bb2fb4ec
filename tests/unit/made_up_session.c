#include "tests/unit/made_up_session.h"

#include <string.h>

#include "output/summary/summary.h"

struct made_up_session *made_up_new_with(struct window window, bool page)
{
    struct made_up_session *session = g_new0(struct made_up_session, 1);
    session->replay = replay_new(window);
    session->options.idle_threshold = DEFAULT_IDLE_THRESHOLD;
    session->options.page = page;
    session->analysis = analysis_start(session->replay, &session->options);
    session->options.suppressions = suppressions_new();
    return session;
}

void made_up_free(struct made_up_session *session)
{
    suppressions_free(session->options.suppressions);
    analysis_free(session->analysis);
    replay_free(session->replay);
    g_free(session);
}

void made_up_feed(struct made_up_session *session, struct record record)
{
    record.time = session->time;
    replay_feed(session->replay, &record);
}

void made_up_info(struct made_up_session *session, const char *key, const char *value)
{
    made_up_feed(session, (struct record){RECORD_INFO, .info = {key, value}});
}

uint32_t made_up_image(struct made_up_session *session, uint32_t pid, enum image_origin origin)
{
    struct image_start_record start = {
        session->replay->catalog.images->len, pid, 0, origin, "app", "/bin/app", "app", 0};
    made_up_feed(session, (struct record){RECORD_IMAGE_START, .image_start = start});
    return start.id;
}

void made_up_end_image(struct made_up_session *session, uint32_t image, enum end_reason end_reason)
{
    made_up_feed(session, (struct record){RECORD_IMAGE_END, .image_end = {image, end_reason, 0}});
}

uint32_t made_up_ledger(struct made_up_session *session, uint32_t image, enum layer layer)
{
    uint32_t id = session->replay->ledgers->len;
    made_up_feed(session, (struct record){RECORD_LEDGER, .ledger = {id, image, layer, "host"}});
    return id;
}

static uint32_t add_frame(struct made_up_session *session, const char *text)
{
    const struct catalog *catalog = &session->replay->catalog;
    const char *bang = strchr(text, '!');
    g_autofree char *path = bang ? g_strndup(text, bang - text) : g_strdup("app");
    uint32_t module = 1, frame = catalog->frames->len;
    while (module < catalog->modules->len &&
           strcmp(catalog_module(catalog, module)->path, path) != 0)
        module++;
    if (module == catalog->modules->len)
        made_up_feed(session, (struct record){RECORD_MODULE, .module = {module, path, ""}});
    const char *at = strchr(text, '@');
    made_up_feed(session,
                 (struct record){RECORD_FRAME,
                                 .frame = {frame, at ? FRAME_PYTHON : FRAME_RETURN, module, 0x10}});

    g_auto(GStrv) parts = g_strsplit_set(bang ? bang + 1 : text, at ? "@" : "#", 2);
    struct source_location location = {parts[0] ?: "", at ? at + 1 : bang ? "" : "/src/app.c", 7};
    if (!at && parts[0] && parts[1])
        location.line = strtoul(parts[1], NULL, 10);
    if (*location.function)
        made_up_feed(session, (struct record){RECORD_SYMBOL, .symbol = {frame, 1, &location}});
    return frame;
}

uint32_t made_up_stack(struct made_up_session *session, const char *text, enum stack_root root)
{
    g_auto(GStrv) frames = g_strsplit(text, " <- ", -1);
    uint32_t stack = root;
    for (guint i = g_strv_length(frames); i-- > 0;) {
        struct stack_record node = {session->replay->catalog.stacks->len, stack,
                                    add_frame(session, frames[i])};
        made_up_feed(session, (struct record){RECORD_STACK, .stack = node});
        stack = node.id;
    }
    return stack;
}

void made_up_allocate(struct made_up_session *session, struct allocation_record allocation)
{
    made_up_feed(session, (struct record){RECORD_ALLOCATION, .allocation = allocation});
}

void made_up_release(struct made_up_session *session, uint32_t ledger, uint64_t address)
{
    made_up_feed(session, (struct record){RECORD_RELEASE, .release = {ledger, 0, address, 0, 0}});
}

const struct table *made_up_table(struct made_up_session *session, const char *title)
{
    if (!session->analysis->tables->len) {
        made_up_feed(session, (struct record){.kind = RECORD_END});
        analysis_finish(session->analysis);
        analysis_tabulate(session->analysis);
    }
    return tables_find(session->analysis->tables, title);
}

char *made_up_summary(struct made_up_session *session)
{
    made_up_table(session, "EXECUTION");
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    summary_print(stream, session->analysis);
    fclose(stream);
    return text;
}
