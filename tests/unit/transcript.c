#include "tests/unit/transcript.h"

#include <inttypes.h>

struct record_sink transcript_record_sink;
static GString *text, *taken;

static const char *const SPACES[ID_SPACE_COUNT] = {
    [ID_MODULE] = "module", [ID_FRAME] = "frame", [ID_STACK] = "stack", [ID_STRING] = "string"};

static void transcribe(G_GNUC_UNUSED void *state, const struct record *record)
{
    const struct allocation_record *block = &record->allocation;
    const struct release_record *release = &record->release;
    if (record->kind == RECORD_ALLOCATION)
        g_string_append_printf(text, " +%" PRIx64 ":%" PRIx64 "@%u", block->address, block->size,
                               block->thread);
    else if (record->kind == RECORD_FAILURE)
        g_string_append_printf(text, " !%" PRIx64 "@%u", block->size, block->thread);
    else if (record->kind == RECORD_RELEASE && release->size)
        g_string_append_printf(text, " -%" PRIx64 ":%" PRIx64 "@%u", release->address,
                               release->size, release->thread);
    else if (record->kind == RECORD_RELEASE)
        g_string_append_printf(text, " -%" PRIx64 "@%u", release->address, release->thread);
    else if (record->kind == RECORD_PAUSE)
        g_string_append_printf(text, " %s:%u", record->pause.is_paused ? "pause" : "resume",
                               record->pause.image);
    else if (record->kind == RECORD_FORGET)
        g_string_append_printf(text, " %s:%u+%u", SPACES[record->forget.space],
                               record->forget.first, record->forget.count);
    else if (record->kind == RECORD_NOTE)
        g_string_append(text, record->note.kind == NOTE_GAP ? " gap" : " remark");
}

static void begin_transcript(void)
{
    text = g_string_new(NULL);
    taken = g_string_new(NULL);
    record_sink_init(&transcript_record_sink, session_writer_unstored());
    session_writer_set_tap(transcript_record_sink.writer,
                           (struct record_tap){.record = transcribe});
}

static void end_transcript(void)
{
    session_writer_free(transcript_record_sink.writer);
    record_sink_clear(&transcript_record_sink);
    g_string_free(text, TRUE);
    g_string_free(taken, TRUE);
}

void add_transcript_fixture(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin_transcript, end_transcript);
}

const char *transcript_take(void)
{
    record_sink_write_notes(&transcript_record_sink);
    g_string_assign(taken, text->str + (text->len > 0));
    g_string_truncate(text, 0);
    return taken->str;
}
