#include "collect/ledgers/notes.h"

#include "base/log.h"

#define MAX_SHOWN 12

struct notes {
    GMutex lock;
    GHashTable *texts, *shown; /* sets */
    GArray *unwritten;         /* struct note_record */
};

static void clear_note(void *note)
{
    g_free((char *)((struct note_record *)note)->text);
}

struct notes *notes_new(void)
{
    struct notes *notes = g_new0(struct notes, 1);
    g_mutex_init(&notes->lock);
    notes->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    notes->shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    notes->unwritten = g_array_new(FALSE, FALSE, sizeof(struct note_record));
    g_array_set_clear_func(notes->unwritten, clear_note);
    return notes;
}

void notes_free(struct notes *notes)
{
    g_mutex_clear(&notes->lock);
    g_hash_table_unref(notes->texts);
    g_hash_table_unref(notes->shown);
    g_array_unref(notes->unwritten);
    g_free(notes);
}

void notes_add(struct notes *notes, unsigned kind, uint32_t image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_mutex_lock(&notes->lock);
    bool is_new = g_hash_table_add(notes->texts, g_strdup(text));
    if (is_new || kind == NOTE_NO_ALLOCATOR)
        g_array_append_vals(notes->unwritten,
                            &(struct note_record){kind & ~NOTE_IS_QUIET, image, g_strdup(text)}, 1);
    unsigned shown = g_hash_table_size(notes->shown), place = 0;
    if (is_new && !(kind & NOTE_IS_QUIET) && shown <= MAX_SHOWN &&
        g_hash_table_add(notes->shown, g_strdup(text)))
        place = shown + 1;
    g_mutex_unlock(&notes->lock);

    if (place && place <= MAX_SHOWN)
        log_warning("%s", text);
    else if (place == MAX_SHOWN + 1)
        log_warning("there are more warnings; the report lists them all");
}

void notes_forget(struct notes *notes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    g_hash_table_remove_all(notes->texts);
}

unsigned notes_count_unwritten(struct notes *notes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    return notes->unwritten->len;
}

void notes_write(struct notes *notes, unsigned count, struct session_writer *writer, uint64_t time)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    for (unsigned i = 0; i < count; i++)
        session_writer_append(
            writer,
            &(struct record){RECORD_NOTE, time,
                             .note = g_array_index(notes->unwritten, struct note_record, i)});
    g_array_remove_range(notes->unwritten, 0, count);
}
