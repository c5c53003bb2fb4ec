#include "collect/ledgers/generated_code.h"

#include "process/perf_map_file.h"

#define REST_FOR_EACH_READ 50

struct generated_code {
    struct perf_map_file *file;
    GMutex lock;
    GArray *added, *nameless; /* struct generated_frame; the lock is for the first */
    GHashTable *forgotten;    /* a set of ids that may be in those; guarded too */
    gint64 next_read;
};

struct generated_code *generated_code_new(pid_t pid)
{
    struct generated_code *code = g_new0(struct generated_code, 1);
    code->file = perf_map_file_new(pid);
    g_mutex_init(&code->lock);
    code->added = g_array_new(FALSE, FALSE, sizeof(struct generated_frame));
    code->nameless = g_array_new(FALSE, FALSE, sizeof(struct generated_frame));
    code->forgotten = g_hash_table_new(NULL, NULL);
    return code;
}

void generated_code_free(struct generated_code *code)
{
    perf_map_file_free(code->file);
    g_mutex_clear(&code->lock);
    g_array_unref(code->added);
    g_array_unref(code->nameless);
    g_hash_table_unref(code->forgotten);
    g_free(code);
}

void generated_code_add(struct generated_code *code, uint32_t frame, uint64_t address)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&code->lock);
    g_array_append_vals(code->added, &(struct generated_frame){address, frame, NULL}, 1);
}

void generated_code_forget(struct generated_code *code, uint32_t frame)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&code->lock);
    g_hash_table_add(code->forgotten, GUINT_TO_POINTER(frame));
}

static void take_changes(struct generated_code *code)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&code->lock);
    GArray *nameless = code->nameless;
    g_array_append_vals(nameless, code->added->data, code->added->len);
    g_array_set_size(code->added, 0);
    for (guint i = nameless->len; i-- > 0 && g_hash_table_size(code->forgotten);) {
        uint32_t id = g_array_index(nameless, struct generated_frame, i).id;
        if (g_hash_table_remove(code->forgotten, GUINT_TO_POINTER(id)))
            g_array_remove_index_fast(nameless, i);
    }
    g_hash_table_remove_all(code->forgotten);
}

static void clear_named_frame(void *frame)
{
    source_location_clear(&((struct named_frame *)frame)->location);
}

static void move_named(GArray *frames, GArray *named)
{
    for (guint i = frames->len; i-- > 0;) {
        const struct generated_frame *frame = &g_array_index(frames, struct generated_frame, i);
        g_autofree char *name = frame->name;
        if (!name)
            continue;
        g_array_append_vals(named, &(struct named_frame){frame->id, perf_map_location(name)}, 1);
        g_array_remove_index_fast(frames, i);
    }
}

GArray *generated_code_name(struct generated_code *code, bool is_last)
{
    take_changes(code);
    GArray *named = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
    g_array_set_clear_func(named, clear_named_frame);
    gint64 start = g_get_monotonic_time();
    bool is_due = code->nameless->len && (is_last || start >= code->next_read);
    FILE *map = is_due ? perf_map_file_open(code->file) : NULL;
    if (map) {
        perf_map_name_frames(map, code->nameless);
        fclose(map);
        move_named(code->nameless, named);
        code->next_read = start + (g_get_monotonic_time() - start) * REST_FOR_EACH_READ;
    }
    return named;
}
