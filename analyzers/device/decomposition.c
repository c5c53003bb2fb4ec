/*
 * DECOMPOSITION: pool and device bytes by owner, over the run and in each step. A label often comes
 * late, as a gradient's does, and then holds from the block's allocation on.
 */
#include <string.h>

#include "analyzers/core/analyzer.h"
#include "analyzers/device/driver_memory.h"
#include "analyzers/device/owner_kind.h"
#include "base/address_map.h"
#include "replay/runtime_blocks.h"
#include "replay/wrappers.h"
#include "session/layers.h"

#define MAX_OWNERS 256 /* in a ledger, since each step keeps figures for all */
#define MAX_OWNERS_IN_FINDING 6
#define OVERHEAD 0 /* the first owner of each ledger */
#define WHOLE_RUN 0

struct owner {
    const char *name;
    enum owner_kind kind;
    uint64_t live_bytes;
};

/* Moments are counts of the ledger's allocations. */
struct owned_block {
    uint64_t birth;
    uint32_t owner;
};

struct share {
    uint64_t at_peak, at_end, most;
    uint32_t owner; /* set for sorting */
};

struct period {
    uint32_t step;
    uint64_t peak_bytes, peak_moment;
    uint64_t end_moment; /* 0 while it lasts */
    GArray *shares;      /* by owner */
};

struct account {
    GArray *owners, *steps;
    struct period run; /* once the replay is over */
    struct address_map *blocks;
    uint64_t managed_bytes;
    bool has_labels;
};

struct decomposition {
    GArray *accounts;  /* by ledger */
    GArray *libraries; /* an owner by site; 0 until needed */
};

static void clear_period(void *period)
{
    g_array_unref(((struct period *)period)->shares);
}

static void clear_account(void *pointer)
{
    struct account *account = pointer;
    g_clear_pointer(&account->owners, g_array_unref);
    g_clear_pointer(&account->steps, g_array_unref);
    g_clear_pointer(&account->run.shares, g_array_unref);
    g_clear_pointer(&account->blocks, address_map_free);
}

static void *start(struct analysis *analysis)
{
    return ANALYSIS_COPY(
        analysis,
        (struct decomposition){analysis_slots(analysis, sizeof(struct account), clear_account),
                               ANALYSIS_SLOTS(analysis, uint32_t)});
}

/* NULL if no block of the ledger has been seen. */
static struct account *find_account(struct decomposition *state, uint32_t ledger)
{
    struct account *account = SLOT(state->accounts, struct account, ledger);
    return account->owners ? account : NULL;
}

static struct owner *owner_at(const struct account *account, uint32_t owner)
{
    return &g_array_index(account->owners, struct owner, owner);
}

static struct period *latest_step(const struct account *account)
{
    return &g_array_index(account->steps, struct period, account->steps->len - 1);
}

static struct share *share_in(const struct period *period, uint32_t owner)
{
    return SLOT(period->shares, struct share, owner);
}

/* Equal names are one pointer. For a new one, this is the next index. */
static uint32_t index_of(const struct account *account, const char *name, enum owner_kind kind)
{
    uint32_t i = 0;
    while (i < account->owners->len &&
           (owner_at(account, i)->name != name || owner_at(account, i)->kind != kind))
        i++;
    return i;
}

static uint32_t find_owner(struct account *account, const char *name, enum owner_kind kind)
{
    uint32_t owner = index_of(account, name, kind);
    if (owner >= MAX_OWNERS && (kind == BY_USER || kind == BY_OPERATOR || kind == BY_LIBRARY)) {
        name = kind == BY_USER       ? "[further labels]"
               : kind == BY_OPERATOR ? "[further operators]"
                                     : "[further libraries]";
        owner = index_of(account, name, kind);
    }
    if (owner == account->owners->len)
        g_array_append_vals(account->owners, &(struct owner){name, kind, 0}, 1);
    return owner;
}

static const char *allocating_library(const struct catalog *catalog, enum layer layer,
                                      uint32_t stack)
{
    for (; stack >= STACK_FIRST_ID; stack = catalog_stack(catalog, stack)->caller) {
        uint32_t id = catalog_frame(catalog, catalog_stack(catalog, stack)->frame)->module;
        const struct catalog_module *module = catalog_module(catalog, id);
        bool is_the_pool = layer == LAYER_POOL && id && g_str_has_prefix(module->name, "libc10");
        if (id && !is_the_pool && !module_is_runtime(module) && !is_device_runtime(module->name))
            return module->name;
    }
    return "[unknown]";
}

/* What a pool has reserved, or the driver holds, beyond the ledger's blocks. */
static uint64_t overhead(const struct replay *replay, const struct ledger *ledger,
                         const struct account *account)
{
    uint64_t held = ledger->reserved_bytes;
    for (const struct ledger *driver = replay_first_ledger(replay, ledger->image), *api; driver;
         driver = driver->next_of_image)
        if (ledger->layer == LAYER_DEVICE && driver->layer == LAYER_DRIVER &&
            driver_memory_find_api(replay, driver, &api) && api == ledger)
            held += driver->figures.live.bytes;
    return held - MIN(held, ledger->figures.live.bytes - account->managed_bytes);
}

static void note_peak(const struct replay *replay, const struct ledger *ledger,
                      struct account *account)
{
    struct period *step = latest_step(account);
    step->peak_bytes = ledger_listed_bytes(ledger);
    step->peak_moment = ledger->figures.allocated.count;
    owner_at(account, OVERHEAD)->live_bytes = overhead(replay, ledger, account);
    for (guint i = 0; i < account->owners->len; i++)
        share_in(step, i)->at_peak = owner_at(account, i)->live_bytes;
}

static void begin_step(const struct replay *replay, const struct ledger *ledger,
                       struct account *account)
{
    struct period step = {replay_step(replay, ledger->image), .shares = SLOTS_NEW(struct share)};
    g_array_append_val(account->steps, step);
    note_peak(replay, ledger, account);
    for (guint i = 0; i < account->owners->len; i++)
        if (owner_at(account, i)->kind < BY_OPERATOR)
            share_in(&step, i)->most = owner_at(account, i)->live_bytes;
}

static void end_step(const struct replay *replay, const struct ledger *ledger,
                     struct account *account)
{
    struct period *step = latest_step(account);
    step->end_moment = ledger->figures.allocated.count;
    owner_at(account, OVERHEAD)->live_bytes = overhead(replay, ledger, account);
    for (guint i = 0; i < account->owners->len; i++)
        share_in(step, i)->at_end = owner_at(account, i)->live_bytes;
}

static void step_ended(void *state, const struct replay *replay, uint32_t image,
                       G_GNUC_UNUSED uint32_t step)
{
    for (const struct ledger *ledger = replay_first_ledger(replay, image); ledger;
         ledger = ledger->next_of_image) {
        struct account *account = find_account(state, ledger->id);
        if (account) {
            end_step(replay, ledger, account);
            begin_step(replay, ledger, account);
        }
    }
}

static struct account *open_account(struct decomposition *state, const struct replay *replay,
                                    const struct ledger *ledger)
{
    struct account *account = SLOT(state->accounts, struct account, ledger->id);
    *account = (struct account){SLOTS_NEW(struct owner), SLOTS_NEW(struct period),
                                .blocks = address_map_new(sizeof(struct owned_block))};
    g_array_set_clear_func(account->steps, clear_period);
    find_owner(account, ledger->layer == LAYER_POOL ? "pool reserve" : "driver overhead",
               BY_OVERHEAD);
    begin_step(replay, ledger, account);
    return account;
}

static void changed(void *pointer, const struct replay *replay, const struct change *change)
{
    struct decomposition *state = pointer;
    const struct ledger *ledger = change->ledger;
    if (site_is_sampled(change->site))
        return;
    struct account *account =
        find_account(state, ledger->id) ?: open_account(state, replay, ledger);
    uint64_t managed_bytes = change->site->flags & BLOCK_MANAGED ? change->bytes : 0;
    if (change->cause != CHANGE_ALLOCATED) {
        struct owned_block block;
        if (address_map_take(account->blocks, change->address, &block))
            owner_at(account, block.owner)->live_bytes -= change->bytes;
        account->managed_bytes -= managed_bytes;
        return;
    }
    uint32_t *library = SLOT(state->libraries, uint32_t, change->block->site);
    if (!*library)
        *library = find_owner(
            account, allocating_library(&replay->catalog, ledger->layer, change->site->stack),
            BY_LIBRARY);
    bool added;
    *(struct owned_block *)address_map_insert(account->blocks, change->address, &added) =
        (struct owned_block){ledger->figures.allocated.count, *library};
    owner_at(account, *library)->live_bytes += change->bytes;
    account->managed_bytes += managed_bytes;
    /* A new account's first step has begun without this block's bytes. */
    if (ledger_listed_bytes(ledger) > latest_step(account)->peak_bytes ||
        ledger->figures.allocated.count == 1)
        note_peak(replay, ledger, account);
}

static void hand_over(struct account *account, struct owned_block *block, uint64_t bytes,
                      uint32_t owner)
{
    for (guint i = account->steps->len; i-- > 0;) {
        const struct period *step = &g_array_index(account->steps, struct period, i);
        if (step->end_moment && step->end_moment < block->birth)
            break;
        if (step->peak_moment >= block->birth) {
            share_in(step, block->owner)->at_peak -= bytes;
            share_in(step, owner)->at_peak += bytes;
        }
        if (step->end_moment) {
            share_in(step, block->owner)->at_end -= bytes;
            share_in(step, owner)->at_end += bytes;
        }
    }
    owner_at(account, block->owner)->live_bytes -= bytes;
    owner_at(account, owner)->live_bytes += bytes;
    block->owner = owner;
    struct share *share = share_in(latest_step(account), owner);
    if (owner_at(account, owner)->kind < BY_OPERATOR)
        share->most = MAX(share->most, owner_at(account, owner)->live_bytes);
}

static void note_label(void *state, const struct replay *replay, const struct owner_record *record,
                       enum owner_kind kind)
{
    struct account *account = find_account(state, record->ledger);
    if (!account)
        return;
    struct owned_block *owned = address_map_find(account->blocks, record->address);
    const struct block *block =
        ledger_block(replay_ledger(replay, record->ledger), record->address);
    if (!owned || !block || kind > owner_at(account, owned->owner)->kind)
        return;
    account->has_labels |= kind < BY_OPERATOR;
    uint32_t owner = find_owner(account, catalog_text(&replay->catalog, record->owner), kind);
    if (owner != owned->owner)
        hand_over(account, owned, block->size, owner);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    const struct tensor_record *tensor = &record->tensor;
    if (record->kind == RECORD_OWNER)
        note_label(state, replay, &record->owner,
                   owner_kind_of(catalog_text(&replay->catalog, record->owner.owner)));
    else if (record->kind == RECORD_TENSOR && !tensor->role && tensor->operator_name)
        note_label(state, replay,
                   &(struct owner_record){tensor->ledger, tensor->operator_name, tensor->address},
                   BY_OPERATOR);
}

static const char *unsupported_reason(void *state, const struct replay *replay)
{
    for (guint id = 1; id < replay->ledgers->len; id++)
        if (find_account(state, id))
            return NULL;
    return "no pool or device block was recorded, and only those have owners.";
}

static struct period whole_run(const struct account *account)
{
    struct period run = {WHOLE_RUN, .shares = SLOTS_NEW(struct share)};
    for (guint i = 0; i < account->steps->len; i++) {
        const struct period *step = &g_array_index(account->steps, struct period, i);
        bool is_higher = step->peak_bytes > run.peak_bytes;
        run.peak_bytes = MAX(run.peak_bytes, step->peak_bytes);
        for (guint owner = 0; owner < account->owners->len; owner++) {
            struct share *part = share_in(step, owner), *sum = share_in(&run, owner);
            part->most = MAX(part->most, MAX(part->at_peak, part->at_end));
            sum->at_peak = is_higher ? part->at_peak : sum->at_peak;
            sum->at_end = part->at_end;
            sum->most = MAX(sum->most, part->most);
        }
    }
    return run;
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return COMPARE(a->owner == OVERHEAD, b->owner == OVERHEAD) ?:
           COMPARE(b->at_peak, a->at_peak)                     ?:
           COMPARE(b->most, a->most)                           ?: COMPARE(a->owner, b->owner);
}

/* Largest first, and the overhead last. */
static GArray *sorted_shares(const struct replay *replay, const struct period *period)
{
    GArray *sorted = SLOTS_NEW(struct share);
    for (guint owner = 0; owner < period->shares->len; owner++) {
        struct share share = *share_in(period, owner);
        share.owner = owner;
        /* Blocks that were not recorded would pass for overhead. */
        if (share.most && (owner != OVERHEAD || replay_saw_every_block(replay)))
            g_array_append_val(sorted, share);
    }
    g_array_sort(sorted, compare_shares);
    return sorted;
}

static void put_rows(const struct analysis *analysis, struct table *table,
                     const struct ledger *ledger, const struct account *account,
                     const struct period *period)
{
    g_autoptr(GArray) shares = sorted_shares(analysis->replay, period);
    for (guint i = 0; i < shares->len; i++) {
        const struct share *share = &g_array_index(shares, struct share, i);
        const struct owner *owner = owner_at(account, share->owner);
        analysis_put_ledger(analysis, table, ledger);
        if (period->step == WHOLE_RUN)
            table_put_text(table, "all");
        else
            table_put_number(table, period->step);
        table_put_texts(table, owner->name,
                        owner->kind == BY_USER       ? "label"
                        : owner->kind == BY_OPERATOR ? "operator"
                        : owner->kind == BY_LIBRARY  ? "library"
                        : owner->kind == BY_OVERHEAD ? "overhead"
                                                     : "framework");
        table_put_numbers(table, share->at_peak, share->at_end);
        table_put_if_known(table, owner->kind < BY_OPERATOR, share->most);
    }
}

static void add_finding(struct analysis *analysis, const struct ledger *ledger,
                        const struct account *account)
{
    g_autoptr(GArray) shares = sorted_shares(analysis->replay, &account->run);
    g_autoptr(GString) parts = g_string_new(NULL);
    uint64_t rest = account->run.peak_bytes;
    for (guint i = 0; i < MIN(shares->len, MAX_OWNERS_IN_FINDING); i++) {
        const struct share *share = &g_array_index(shares, struct share, i);
        if (!share->at_peak || share->owner == OVERHEAD)
            break;
        g_string_append_printf(parts, "%s %s %s", i ? "," : ":", SIZE_TEXT(share->at_peak),
                               owner_at(account, share->owner)->name);
        rest -= share->at_peak;
    }
    if (rest)
        g_string_append_printf(parts, ", %s others", SIZE_TEXT(rest));
    analysis_add_remark(analysis, "Owners at the %s peak of %s on %s%s.%s",
                        layer_name(ledger->layer), SIZE_TEXT(account->run.peak_bytes),
                        ledger->device, parts->str,
                        replay_saw_every_block(analysis->replay)
                            ? ""
                            : " What was allocated outside the recorded time is missing.");
}

static void finish(void *state, struct analysis *analysis)
{
    const struct replay *replay = analysis->replay;
    const struct ledger *notable = NULL;
    bool notable_has_labels = false;
    for (guint id = 1; id < replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(replay, id);
        struct account *account = find_account(state, id);
        if (!account)
            continue;
        end_step(replay, ledger, account);
        account->run = whole_run(account);
        if (!notable ||
            (COMPARE(account->has_labels, notable_has_labels)
                 ?: COMPARE(ledger->figures.peak_bytes, notable->figures.peak_bytes)) > 0) {
            notable = ledger;
            notable_has_labels = account->has_labels;
        }
    }
    if (notable && (notable_has_labels || analysis->options->analyses))
        add_finding(analysis, notable, find_account(state, notable->id));
}

static void tabulate(void *state, struct analysis *analysis)
{
    struct table *table =
        tables_add(analysis->tables, "DECOMPOSITION", LEDGER_COLUMNS, "STEP", "OWNER", "KIND",
                   "BYTES AT PEAK", "BYTES AT END", "MOST BYTES");
    for (guint id = 1; id < analysis->replay->ledgers->len; id++) {
        const struct ledger *ledger = replay_ledger(analysis->replay, id);
        const struct account *account = find_account(state, id);
        if (!account)
            continue;
        put_rows(analysis, table, ledger, account, &account->run);
        for (guint i = 0; i < account->steps->len && latest_step(account)->step > 1; i++)
            put_rows(analysis, table, ledger, account,
                     &g_array_index(account->steps, struct period, i));
    }
}

const struct analyzer decomposition_analyzer = {.kind = ANALYSIS_DECOMPOSE,
                                                .layers = POOL_AND_DEVICE,
                                                .start = start,
                                                .changed = changed,
                                                .record = note_record,
                                                .step_ended = step_ended,
                                                .unsupported_reason = unsupported_reason,
                                                .finish = finish,
                                                .tabulate = tabulate};
