/* Folded stacks, as flamegraph.pl and speedscope read them: "outer;inner VALUE". */
#include <inttypes.h>

#include "base/numbers.h"
#include "import/escape.h"
#include "output/export/profile.h"
#include "output/output_file.h"

struct line {
    GBytes *labels; /* pointers, innermost first */
    uint64_t value;
};

/* Equal labels are one pointer. */
static const void *label_frame(void *labels, const struct printed_frame *frame)
{
    g_autofree char *text =
        frame->is_python ? g_strdup_printf("%s (%s:%u)", frame->name, frame->file, frame->line)
                         : g_strdup(frame->name);
    g_autoptr(GString) label = g_string_new(NULL);
    escape_append(label, text, ";");
    return g_string_chunk_insert_const(labels, label->str);
}

static void add_lines(struct profile *profile, GStringChunk *labels, GArray *lines)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (guint site = 1; site < profile->replay->sites->len; site++) {
        uint64_t values[MEASURE_COUNT];
        if (!profile_measure(profile, site, values) || !values[profile->choice->measure])
            continue;
        profile_stack(profile, site, label_frame, labels, stack);
        g_autoptr(GBytes) key = g_bytes_new(stack->pdata, stack->len * sizeof *stack->pdata);
        void *index;
        if (!g_hash_table_lookup_extended(indexes, key, NULL, &index)) {
            index = GUINT_TO_POINTER(lines->len);
            g_hash_table_insert(indexes, key, index);
            g_array_append_vals(lines, &(struct line){g_bytes_ref(key), 0}, 1);
        }
        g_array_index(lines, struct line, GPOINTER_TO_UINT(index)).value +=
            values[profile->choice->measure];
    }
}

static void clear_line(void *line)
{
    g_bytes_unref(((struct line *)line)->labels);
}

static int largest_first(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return COMPARE(b->value, a->value);
}

static bool write_lines(const struct draft *draft, void *profile, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GStringChunk) labels = g_string_chunk_new(1 << 16);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct line));
    g_array_set_clear_func(lines, clear_line);
    add_lines(profile, labels, lines);
    g_array_sort(lines, largest_first);
    for (guint i = 0; i < lines->len; i++) {
        const struct line *line = &g_array_index(lines, struct line, i);
        size_t size;
        const char *const *stack = g_bytes_get_data(line->labels, &size);
        for (size_t depth = size / sizeof *stack; depth-- > 0;) {
            fputs_unlocked(stack[depth], draft->stream);
            fputc_unlocked(depth ? ';' : ' ', draft->stream);
        }
        fprintf(draft->stream, "%" PRIu64 "\n", line->value);
    }
    return true;
}

bool export_folded(const struct export_request *request, GError **error)
{
    OWNED(profile) *profile = profile_load(request, NULL, error);
    if (!profile)
        return false;
    profile_log_measure(profile);
    return output_file_fill(request->path, write_lines, profile, error);
}
