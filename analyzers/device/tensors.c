/* A block that was live at the peak is kept past its release, until there is a higher peak. */
#include "analyzers/device/tensors.h"

#include <string.h>

#include "base/address_map.h"

struct ledger_tensors {
    uint64_t peak_bytes, peak_serial; /* the latter is of the block that made the peak */
    struct address_map *live;
    GArray *at[TENSOR_MOMENTS]; /* until the end, only those of the peak that were released */
};

struct model {
    const char *name;
    uint64_t bytes;
};

struct tensors {
    GArray *ledgers;
    GArray *main_models; /* by image */
    uint64_t order;
};

static void clear_ledger(void *pointer)
{
    struct ledger_tensors *ledger = pointer;
    g_clear_pointer(&ledger->live, address_map_free);
    for (int moment = 0; moment < TENSOR_MOMENTS; moment++)
        g_clear_pointer(&ledger->at[moment], g_array_unref);
}

static void *start(struct analysis *analysis)
{
    return analysis->tensors = ANALYSIS_COPY(
               analysis, (struct tensors){
                             analysis_slots(analysis, sizeof(struct ledger_tensors), clear_ledger),
                             ANALYSIS_SLOTS(analysis, struct model), 0});
}

static struct ledger_tensors *ledger_of(struct tensors *tensors, uint32_t id)
{
    return SLOT(tensors->ledgers, struct ledger_tensors, id);
}

static void changed(void *state, G_GNUC_UNUSED const struct replay *replay,
                    const struct change *change)
{
    struct ledger_tensors *ledger = ledger_of(state, change->ledger->id);
    struct tensor tensor;
    if (change->cause != CHANGE_ALLOCATED) {
        if (ledger->live && address_map_take(ledger->live, change->address, &tensor) &&
            tensor.serial <= ledger->peak_serial)
            g_array_append_val(ledger->at[TENSORS_AT_PEAK], tensor);
    } else if (ledger_listed_bytes(change->ledger) > ledger->peak_bytes) {
        ledger->peak_bytes = ledger_listed_bytes(change->ledger);
        ledger->peak_serial = change->block->serial;
        if (ledger->live)
            g_array_set_size(ledger->at[TENSORS_AT_PEAK], 0);
    }
}

/* NULL unless such a block is live. */
static struct tensor *find_tensor(struct tensors *tensors, const struct replay *replay, uint32_t id,
                                  uint64_t address)
{
    struct ledger_tensors *ledger = ledger_of(tensors, id);
    const struct block *block =
        ledger->peak_bytes ? ledger_block(replay_ledger(replay, id), address) : NULL;
    if (!block || block->time < replay->window.from)
        return NULL;
    if (!ledger->live) {
        ledger->live = address_map_new(sizeof(struct tensor));
        for (int moment = 0; moment < TENSOR_MOMENTS; moment++)
            ledger->at[moment] = SLOTS_NEW(struct tensor);
    }
    bool added;
    struct tensor *tensor = address_map_insert(ledger->live, address, &added);
    if (added)
        *tensor =
            (struct tensor){block->size, block->serial, ++tensors->order, .site = block->site};
    return tensor;
}

static const char *text_or_null(const struct replay *replay, uint32_t id)
{
    const char *text = catalog_text(&replay->catalog, id);
    return *text ? text : NULL;
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct tensors *tensors = state;
    struct tensor *tensor;
    if (record->kind == RECORD_TENSOR &&
        (tensor = find_tensor(tensors, replay, record->tensor.ledger, record->tensor.address))) {
        tensor->role = record->tensor.role;
        tensor->operator_name = text_or_null(replay, record->tensor.operator_name);
        tensor->module_path = text_or_null(replay, record->tensor.module_path);
        tensor->order = ++tensors->order;
    } else if (record->kind == RECORD_TENSOR_TYPE &&
               (tensor = find_tensor(tensors, replay, record->tensor_type.ledger,
                                     record->tensor_type.address))) {
        tensor->type = text_or_null(replay, record->tensor_type.type);
    }
}

static int compare_order(const void *left, const void *right)
{
    return COMPARE(((const struct tensor *)left)->order, ((const struct tensor *)right)->order);
}

static void gather(struct ledger_tensors *ledger)
{
    size_t position = 0;
    uint64_t address;
    for (struct tensor *tensor; (tensor = address_map_next(ledger->live, &position, &address));) {
        g_array_append_val(ledger->at[TENSORS_AT_END], *tensor);
        if (tensor->serial <= ledger->peak_serial)
            g_array_append_val(ledger->at[TENSORS_AT_PEAK], *tensor);
    }
    for (int moment = 0; moment < TENSOR_MOMENTS; moment++)
        g_array_sort(ledger->at[moment], compare_order);
}

/* Replaces `largest` if these tensors have a larger model with submodules. */
static void find_main_model(struct analysis *analysis, const GArray *tensors, struct model *largest)
{
    g_autoptr(GHashTable) models = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < tensors->len; i++) {
        const struct tensor *tensor = TENSOR_AT(tensors, i);
        const char *dot = strchr(tensor->module_path ?: "", '.');
        if (!dot)
            continue;
        g_autofree char *name = g_strndup(tensor->module_path, dot + 1 - tensor->module_path);
        struct model *model = g_hash_table_lookup(models, name);
        if (!model) {
            model = g_new0(struct model, 1);
            model->name = analysis_printf(analysis, "%s", name);
            g_hash_table_insert(models, (void *)model->name, model);
        }
        model->bytes += tensor->bytes;
        if (model->bytes > largest->bytes)
            *largest = *model;
    }
}

static void finish(void *state, struct analysis *analysis)
{
    struct tensors *tensors = state;
    for (guint id = 1; id < tensors->ledgers->len; id++) {
        struct ledger_tensors *ledger = ledger_of(tensors, id);
        if (!ledger->live)
            continue;
        gather(ledger);
        find_main_model(
            analysis, ledger->at[TENSORS_AT_PEAK],
            SLOT(tensors->main_models, struct model, replay_ledger(analysis->replay, id)->image));
    }
}

const GArray *tensors_of(const struct analysis *analysis, const struct ledger *ledger,
                         enum tensor_moment moment)
{
    return ledger_of(analysis->tensors, ledger->id)->at[moment];
}

const char *tensors_shown_path(const struct analysis *analysis, uint32_t image, const char *path)
{
    const char *prefix = SLOT(analysis->tensors->main_models, struct model, image)->name;
    return prefix && g_str_has_prefix(path, prefix) ? path + strlen(prefix) : path;
}

const char *tensors_sentence_path(const struct analysis *analysis, uint32_t image, const char *path)
{
    const char *shown = tensors_shown_path(analysis, image, path);
    return g_ascii_isdigit(*shown) ? path : shown;
}

const struct analyzer tensors_analyzer = {.layers = POOL_AND_DEVICE,
                                          .start = start,
                                          .changed = changed,
                                          .record = note_record,
                                          .finish = finish};
