/* `holders` and `lost`, which ask a snapshot of the stopped process. */
#include <inttypes.h>

#include "base/numbers.h"
#include "base/units.h"
#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/location.h"
#include "snapshot/snapshot.h"

#define DEFAULT_ROWS 10

/* Directly lost blocks that have one stack or, with none, one type and size. */
struct lost_group {
    struct found_block largest;
    uint64_t count, bytes, indirect_bytes;
};

static const char *blocks_noun(uint64_t count)
{
    return count == 1 ? "block" : "blocks";
}

/* Repeats its notes on damage. */
static const struct heap_snapshot_record *head_of(struct debugger *debugger,
                                                  const struct snapshot *snapshot)
{
    const struct record *record = (const struct record *)snapshot_records(snapshot)->data;
    for (; record->kind != RECORD_HEAP_SNAPSHOT; record++)
        if (record->kind == RECORD_NOTE)
            debugger_say(debugger, "%s", record->note.text);
    return &record->heap_snapshot;
}

static void say_doubts(struct debugger *debugger, const struct heap_snapshot_record *head,
                       bool has_unreachable)
{
    if (has_unreachable && head->certainty != LOSS_CERTAIN)
        debugger_say(debugger, "What is unreachable is not certainly lost, as %s.", head->doubt);
    if (head->lacks_blocks)
        debugger_say(debugger, "Of this allocator's blocks, only the recorded ones are known.");
}

static void say_allocation(struct debugger *debugger, const struct found_block *block)
{
    if (!block->recorded) {
        debugger_say(debugger, "  Its allocation was not recorded.");
        return;
    }
    OWNED(call_stacks) *stacks = call_stacks_new(inspection_lock(debugger), NULL);
    debugger_say(debugger, "  Allocated by:");
    say_recorded_stack(debugger, stacks, block->recorded->layer, block->recorded->stack);
    live_replay_unlock(debugger->live);
}

/* "a block of 24 bytes (Session) at 0x5000". Free it. */
static char *describe_block(const struct found_block *block)
{
    bool has_type = block->type && *block->type;
    return g_strdup_printf("a block of %" PRIu64 " bytes%s%s%s at 0x%" PRIx64, block->size,
                           has_type ? " (" : "", has_type ? block->type : "", has_type ? ")" : "",
                           block->address);
}

static void say_path(struct debugger *debugger, const struct snapshot *snapshot,
                     const struct block_path *path)
{
    struct found_block owner;
    g_autofree char *lost = !*path->text && snapshot_find_block(snapshot, path->pointer, &owner)
                                ? describe_block(&owner)
                                : NULL;
    if (lost)
        debugger_say(debugger, "  %s, itself unreachable, at offset %" PRIu64, lost,
                     path->pointer - owner.address);
    else if (path->pointer)
        debugger_say(debugger, "  %s, by the pointer at 0x%" PRIx64, path->text, path->pointer);
    else
        debugger_say(debugger, "  %s", path->text);
}

static bool run_holders(struct debugger *debugger, char **words, GError **error)
{
    if (words[0] && words[1] && words[2])
        return failure(error, "'holders' takes one address, with no spaces in it, and a count");
    struct location location;
    uint64_t most = DEFAULT_ROWS;
    if (!location_parse(debugger, words[0] ?: EVENT_BLOCK, &location, error) ||
        (words[0] && words[1] && !parse_count(words[1], 1, UINT16_MAX, &most, error)))
        return false;
    struct snapshot *snapshot = inspection_snapshot(debugger, error);
    if (!snapshot)
        return false;
    const struct heap_snapshot_record *head = head_of(debugger, snapshot);
    struct found_block block;
    if (!snapshot_find_block(snapshot, location.address, &block)) {
        debugger_say(debugger, "0x%" PRIx64 " is in no live block; 'whois' says what it is.",
                     location.address);
        say_doubts(debugger, head, false);
        return true;
    }

    g_autoptr(GArray) paths = snapshot_paths_to(snapshot, block.address, most + 1);
    g_autofree char *what = describe_block(&block);
    const char *verdict = block.state == REACHABLE          ? "reachable"
                          : head->certainty == LOSS_CERTAIN ? "lost"
                                                            : "unreachable";
    debugger_say(debugger, "0x%" PRIx64 " is in %s, which is %s. %s", location.address, what,
                 verdict, paths->len ? "It is held by:" : "Nothing points to it.");
    for (guint i = 0; i < MIN(paths->len, most); i++)
        say_path(debugger, snapshot, &g_array_index(paths, struct block_path, i));
    if (paths->len > most)
        debugger_say(debugger, "  and more; give a count after the address");
    say_allocation(debugger, &block);
    say_doubts(debugger, head, block.state != REACHABLE);
    return true;
}

const struct debug_command holders_command = {
    .name = "holders",
    .operands = "[ADDRESS [COUNT]]",
    .summary = "Show the paths from variables and stacks to the block that holds an address",
    .details = "It shows COUNT pointers to the block, " G_STRINGIFY(
        DEFAULT_ROWS) " unless given, each with its best path.\n" LOCATION_HELP,
    .keywords = EVENT_BLOCK,
    .needs_process = true,
    .run = run_holders,
};

static int compare_origins(const void *left, const void *right)
{
    const struct found_block *a = left, *b = right;
    if (a->recorded && b->recorded)
        return COMPARE(a->recorded->ledger, b->recorded->ledger)
                   ?: COMPARE(a->recorded->stack, b->recorded->stack);
    return COMPARE(!a->recorded, !b->recorded)
               ?: g_strcmp0(a->type, b->type)
               ?: COMPARE(a->size, b->size);
}

static int compare_groups(const void *left, const void *right)
{
    const struct lost_group *a = left, *b = right;
    return COMPARE(b->bytes + b->indirect_bytes, a->bytes + a->indirect_bytes);
}

static GArray *group_lost_blocks(const struct snapshot *snapshot, struct lost_group *total)
{
    g_autoptr(GArray) blocks = snapshot_lost_blocks(snapshot, UINT_MAX);
    g_array_sort(blocks, compare_origins); /* which is stable */
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct lost_group));
    struct lost_group *group = NULL;
    FOR_EACH_IN (const struct found_block, block, blocks) {
        if (!group || compare_origins(&group->largest, block)) {
            g_array_append_vals(groups, &(struct lost_group){.largest = *block}, 1);
            group = &g_array_index(groups, struct lost_group, groups->len - 1);
        }
        group->count++;
        group->bytes += block->size;
        group->indirect_bytes += block->indirect_bytes;
        total->bytes += block->size;
        total->indirect_bytes += block->indirect_bytes;
    }
    total->count = blocks->len;
    g_array_sort(groups, compare_groups);
    return groups;
}

/* Free it. */
static char *describe_amount(const struct lost_group *group)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64 " bytes in %" PRIu64 " %s", group->bytes, group->count,
                    blocks_noun(group->count));
    if (group->indirect_bytes)
        g_string_append_printf(text, ", and %" PRIu64 " bytes indirectly", group->indirect_bytes);
    return g_string_free(text, FALSE);
}

static bool run_lost(struct debugger *debugger, char **words, GError **error)
{
    uint64_t most = DEFAULT_ROWS;
    if (words[0] && (!parse_count(words[0], 1, UINT32_MAX, &most, error) ||
                     !command_takes_nothing(words + 1, error)))
        return false;
    struct snapshot *snapshot = inspection_snapshot(debugger, error);
    if (!snapshot)
        return false;
    const struct heap_snapshot_record *head = head_of(debugger, snapshot);
    struct lost_group total = {0};
    g_autoptr(GArray) groups = group_lost_blocks(snapshot, &total);
    g_autofree char *sum = describe_amount(&total);
    if (total.count)
        debugger_say(debugger, "%s: %s.", head->certainty == LOSS_CERTAIN ? "Lost" : "Unreachable",
                     sum);
    else
        debugger_say(debugger, "Nothing is lost among %" PRIu64 " heap %s.", head->blocks,
                     blocks_noun(head->blocks));
    for (guint i = 0; i < MIN(groups->len, most); i++) {
        const struct lost_group *group = &g_array_index(groups, struct lost_group, i);
        g_autofree char *amount = describe_amount(group),
                        *largest = describe_block(&group->largest);
        debugger_say(debugger, "%s%s %s.", amount, group->count > 1 ? "; the largest is" : ":",
                     largest);
        say_allocation(debugger, &group->largest);
    }
    if (groups->len > most)
        debugger_say(debugger, "And %" PRIu64 " more; 'lost COUNT' shows them.",
                     groups->len - most);
    say_doubts(debugger, head, total.count);
    return true;
}

const struct debug_command lost_command = {
    .name = "lost",
    .operands = "[COUNT]",
    .summary = "List the blocks that nothing points to, by the stack that allocated them",
    .details = "It shows the COUNT largest stacks, " G_STRINGIFY(DEFAULT_ROWS) " unless given.",
    .needs_process = true,
    .run = run_lost,
};
