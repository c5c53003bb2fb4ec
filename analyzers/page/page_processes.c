/* `processes`: the images that the page shows, the largest first. */
#include "analyzers/page/page.h"
#include "analyzers/snapshot/heap_snapshots.h"
#include "analyzers/usage/process_memory.h"

#define MAX_LEDGERS 4000

struct ranked_image {
    uint32_t id, ledgers;
    uint64_t bytes;
    bool has_finding;
};

static int largest_first(const void *left, const void *right)
{
    const struct ranked_image *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->id, b->id);
}

/* The mapping layer has address space too, so RSS stands for it. */
static struct ranked_image measure_image(const struct analysis *analysis, uint32_t id)
{
    const struct heap_snapshot *snapshot = snapshot_in_use(analysis, id);
    struct ranked_image image = {id, .bytes = process_peak(analysis->memory, id)->rss};
    image.bytes = MAX(image.bytes, snapshot ? snapshot->head.bytes : 0);
    for (const struct ledger *ledger = replay_first_ledger(analysis->replay, id); ledger;
         ledger = ledger->next_of_image) {
        image.ledgers++;
        if (ledger->layer != LAYER_MAPPING)
            image.bytes = MAX(image.bytes, ledger->usage.peak_bytes);
    }
    image.ledgers = MAX(image.ledgers, snapshot != NULL);
    return image;
}

static void tabulate(G_GNUC_UNUSED void *state, struct analysis *analysis)
{
    guint count = analysis->replay->catalog.images->len;
    g_autofree struct ranked_image *images = g_new0(struct ranked_image, count);
    for (uint32_t id = 1; id < count; id++)
        images[id] = measure_image(analysis, id);
    for (guint i = 0; i < analysis->findings->len; i++)
        images[finding_image(FINDING_AT(analysis->findings, i))].has_finding = true;
    qsort(images + 1, count - 1, sizeof *images, largest_first);

    struct table *table = tables_add(analysis->tables, "processes", "image", "name", "pid", "rss");
    analysis->on_page = ANALYSIS_KEEP(analysis, g_new0(bool, count), g_free);
    uint64_t ledgers = 0;
    for (const struct ranked_image *image = images + 1; image < images + count; image++) {
        ledgers += image->ledgers;
        if (!image->ledgers)
            continue;
        if (ledgers > MAX_LEDGERS && !image->has_finding) {
            table->omitted++;
            continue;
        }
        analysis->on_page[image->id] = true;
        table_put_number(table, image->id);
        analysis_put_process(analysis, table, image->id);
        table_put_number(table, process_peak(analysis->memory, image->id)->rss);
    }
}

const struct analyzer page_processes_analyzer = {.for_page = true, .tabulate = tabulate};
