#include "output/export/choice.h"

#include "analyzers/core/describe.h"
#include "replay/main_ledger.h"
#include "session/layers.h"

#define MAX_LISTED 5

const struct measure_names MEASURES[MEASURE_COUNT] = {
    [MEASURE_ALLOCATIONS] = {"allocations", "alloc_objects", "count", "blocks allocated"},
    [MEASURE_ALLOCATED] = {"allocated", "alloc_space", "bytes", "bytes allocated"},
    [MEASURE_LIVE_COUNT] = {"live-count", "inuse_objects", "count", "blocks live at the end"},
    [MEASURE_LIVE] = {"live", "inuse_space", "bytes", "bytes live at the end"},
    [MEASURE_PEAK_COUNT] = {"peak-count", "peak_objects", "count", "blocks at the peak"},
    [MEASURE_PEAK] = {"peak", "peak_space", "bytes", "bytes at the peak"},
    [MEASURE_SMALL] = {"small", "estimated_small_space", "bytes",
                       "bytes of small blocks live at the end"},
};

static bool parse_measure(const char *text, enum measure *measure, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (*measure = 0; *measure < MEASURE_COUNT; ++*measure) {
        const struct measure_names *names = &MEASURES[*measure];
        if (!g_ascii_strcasecmp(text, names->option) ||
            !g_ascii_strcasecmp(text, names->pprof_type))
            return true;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", names->option);
    }
    return failure(error, "--measure: '%s' is not a measure; the measures are %s", text,
                   known->str);
}

bool choice_parse(const struct choice_options *options, struct choice *choice, GError **error)
{
    bool is_cpu = options->device && !g_ascii_strcasecmp(options->device, "cpu");
    *choice = (struct choice){
        .layers = ALL_LAYERS,
        .device = is_cpu ? HOST_DEVICE : options->device,
        .process = options->process,
        .sums_processes = options->pid && !g_ascii_strcasecmp(options->pid, EVERY_PROCESS),
        .measure = MEASURE_PEAK,
    };
    if (options->layer) {
        enum layer layer;
        if (!layer_parse(options->layer, &layer, error)) {
            g_prefix_error(error, "--layer: ");
            return false;
        }
        choice->layers = 1U << layer;
    }
    uint64_t pid = 0;
    if (options->pid && !choice->sums_processes &&
        !parse_count(options->pid, 1, UINT32_MAX, &pid, NULL))
        return failure(error, "--pid: '%s' is neither a process ID nor '" EVERY_PROCESS "'",
                       options->pid);
    choice->pid = pid;
    return !options->measure || parse_measure(options->measure, &choice->measure, error);
}

bool choice_has_image(const struct choice *choice, const struct image *image)
{
    return (!choice->pid || choice->pid == image->pid) &&
           (!choice->process || g_str_equal(choice->process, image->name));
}

bool choice_has_ledger(const struct choice *choice, const struct replay *replay,
                       const struct ledger *ledger)
{
    return (choice->layers & 1U << ledger->layer) &&
           (!choice->device || !g_ascii_strcasecmp(choice->device, ledger->device)) &&
           choice_has_image(choice, catalog_image(&replay->catalog, ledger->image));
}

static bool has_pool(const struct replay *replay)
{
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (replay_ledger(replay, id)->layer == LAYER_POOL)
            return true;
    return false;
}

const struct ledger *choice_main_ledger(const struct choice *choice, const struct replay *replay,
                                        GError **error)
{
    const struct ledger *best = NULL;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        if (choice_has_ledger(choice, replay, ledger) && ledger_outranks(ledger, best))
            best = ledger;
    }
    if (best)
        return best;
    g_autofree char *known = ledgers_list(replay, ALL_LAYERS, NULL);
    if (*known && choice->layers == 1U << LAYER_POOL && !has_pool(replay))
        error_set(error, 0, "the session holds no tensor or other block of a pool%s; there is %s",
                  catalog_layers(&replay->catalog) & 1U << LAYER_POOL
                      ? ""
                      : ", as --layers left that layer out",
                  known);
    else if (*known)
        error_set(error, 0, "no memory of that layer, device and process was recorded; there is %s",
                  known);
    else if (!g_strcmp0(catalog_info(&replay->catalog, INFO_SNAPSHOTS), SNAPSHOTS_ONLY))
        error_set(error, 0,
                  "the session holds only a heap snapshot, which has no call stacks; use --format "
                  "csv, or 'memtrace report --json'");
    else
        error_set(error, 0, "the session holds no allocation; 'memtrace report' may say why");
    return NULL;
}

char *ledger_full_title(const struct replay *replay, const struct ledger *ledger)
{
    const struct image *image = catalog_image(&replay->catalog, ledger->image);
    g_autofree char *title = describe_total(ledger->total);
    return g_strdup_printf("%s of %s (pid %u)", title, image->name, image->pid);
}

static int best_first(const void *left, const void *right)
{
    const struct ledger *const *a = left, *const *b = right;
    return ledger_outranks(*b, *a) - ledger_outranks(*a, *b);
}

char *ledgers_list(const struct replay *replay, unsigned layers, const struct ledger *except)
{
    g_autoptr(GPtrArray) ledgers = g_ptr_array_new();
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (replay_ledger(replay, id) != except && layers & 1U << replay_ledger(replay, id)->layer)
            g_ptr_array_add(ledgers, replay->ledgers->pdata[id]);
    g_ptr_array_sort(ledgers, best_first);
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < MIN(ledgers->len, MAX_LISTED); i++) {
        g_autofree char *title = ledger_full_title(replay, ledgers->pdata[i]);
        g_string_append_printf(list, "%s%s", i ? ", " : "", title);
    }
    if (ledgers->len > MAX_LISTED)
        g_string_append_printf(list, " and %u more", ledgers->len - MAX_LISTED);
    return g_string_free(list, FALSE);
}
