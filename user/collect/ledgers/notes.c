#include "collect/ledgers/notes.h"

#include "base/log.h"

#define MAX_SHOWN 12

struct notes {
    struct recording *recording;
    GHashTable *said;
};

struct notes *notes_new(struct recording *recording)
{
    struct notes *notes = g_new(struct notes, 1);
    *notes =
        (struct notes){recording, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return notes;
}

void notes_free(struct notes *notes)
{
    g_hash_table_unref(notes->said);
    g_free(notes);
}

void notes_add(struct notes *notes, enum note_kind kind, uint32_t image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    bool is_new = g_hash_table_add(notes->said, text);
    if (is_new || kind == NOTE_NO_ALLOCATOR)
        recording_note(notes->recording, &(struct note_record){kind, image, text});
    guint count = g_hash_table_size(notes->said);
    if (is_new && count <= MAX_SHOWN)
        log_warning("%s", text);
    else if (is_new && count == MAX_SHOWN + 1)
        log_warning("there are more warnings; the report lists them all");
}
