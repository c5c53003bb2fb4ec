#include "tests/unit/session_sample.h"

#include <inttypes.h>
#include <zstd.h>

#include "session/format.h"

#define WIDE(n) (UINT64_MAX - (n))

static const struct source_location LOCATIONS[] = {
    {"std::vector<int>::push_back(int&&)", "vector", 1198}, {"main", "", UINT32_MAX}};

static const struct record EVERY_KIND[] = {
    {RECORD_INFO, 0, .info = {"key", "\xff\n\033[0m"}},
    {RECORD_IMAGE_START, 999, .image_start = {1, 4242, 0, IMAGE_ATTACHED, "a", "/a", "a b", 3}},
    {RECORD_IMAGE_START, 1000, .image_start = {2, UINT32_MAX, 1, IMAGE_EXECUTED, "b", "/b", "", 0}},
    {RECORD_NOTE, 1001, .note = {NOTE_NO_ALLOCATOR, 1, "A note."}},
    {RECORD_LOSS, 5000, .loss = {WIDE(0)}},
    {RECORD_MODULE, 5000, .module = {1, "/lib/libc.so.6", "00ff", 1}},
    {RECORD_MODULE_MAP, 5000, .module_map = {2, 1, WIDE(3), WIDE(2), WIDE(1)}},
    {RECORD_FRAME, 5000, .frame = {1, FRAME_PYTHON, 1, WIDE(0)}},
    {RECORD_FRAME, 5000, .frame = {2, FRAME_RETURN, 0, 77}},
    {RECORD_SYMBOL, 5000, .symbol = {1, 2, LOCATIONS}},
    {RECORD_SYMBOL, 5000, .symbol = {2, 0, NULL}},
    {RECORD_STACK, 5000, .stack = {4, STACK_TOO_DEEP, 2}},
    {RECORD_STACK, 5000, .stack = {5, 4, 1}},
    {RECORD_LEDGER, 5000, .ledger = {1, 2, LAYER_HEAP, "host"}},
    {RECORD_LEDGER, 5000, .ledger = {2, 1, LAYER_DRIVER, "cuda:0"}},
    {RECORD_ALLOCATION, 6000,
     .allocation = {1, UINT32_MAX, 5, 0, WIDE(7), WIDE(0), .duration = 2500}},
    {RECORD_ALLOCATION, 6000,
     .allocation = {2, 7, 4, 3, 8, 9, 10, WIDE(1), WIDE(2), WIDE(3), WIDE(4), false}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, .stack = STACK_NONE}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, 4, .address = 4097}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, 4, .flags = BLOCK_BACKS_HEAP}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, 4, .weight = 1}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, 4, .handle = 1}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, 4, .shared_object = 1}},
    {RECORD_ALLOCATION, 6000, .allocation = {1, 7, 4, .shared_offset = 1}},
    {RECORD_RELEASE, 7000, .release = {1, 0, WIDE(7), 0, 0}},
    {RECORD_RELEASE, 7000, .release = {1, 7, 0, 0, 0}},
    {RECORD_RELEASE, 7000, .release = {1, 7, 4097, 0, 0}},
    {RECORD_RELEASE, 7000, .release = {2, 7, 8, WIDE(0), 0}},
    {RECORD_FAILURE, 7000, .allocation = {2, 7, 5, 1, 0, WIDE(0), 123, 4, 5, 6, 7, false}},
    {RECORD_PROCESS_MEMORY, 8000,
     .process_memory = {1, 2, 3, 4, 5, 6, 7, 8, 9, WIDE(0), 10, 11, 12, 13, 14, 15}},
    {RECORD_STRING, 8000, .string = {1, "a name"}},
    {RECORD_MARK, 8000, .mark = {MARK_STEP, 2, 7, 5, 1, WIDE(0)}},
    {RECORD_LAUNCH, 8000, .launch = {LAUNCH_OPERATOR_END, 2, 7, 5, 1, 0, WIDE(0)}},
    {RECORD_ACCESS, 8000, .access = {2, 7, ALL_ACCESS_FLAGS, WIDE(2), WIDE(1), WIDE(0)}},
    {RECORD_RESERVE, 8000, .reserve = {2, WIDE(0)}},
    {RECORD_OWNER, 8000, .owner = {2, 1, WIDE(0)}},
    {RECORD_TENSOR, 8000, .tensor = {2, TENSOR_ACTIVATION, 1, 0, WIDE(0)}},
    {RECORD_TENSOR_TYPE, 8000, .tensor_type = {2, 1, WIDE(0)}},
    {RECORD_CALL, 8000, .call = {2, 7, 1, 1, 12, WIDE(0)}},
    {RECORD_SNAPSHOT, 8000, .snapshot = {2, 7, STACK_WHOLE, 1}},
    {RECORD_WATCH, 8000, .watch = {WATCH_CHANGED_BEFORE, 2, 7, 5, 1, 0, WIDE(2), WIDE(1), WIDE(0)}},
    {RECORD_PAUSE, 8000, .pause = {2, 1}},
    {RECORD_MEM_ACCESS, 8000,
     .mem_access = {2, 7, 5, ACCESS_WRITE, 1, 1, SPACE_LOCAL, 1, WIDE(0), WIDE(1), WIDE(2), 8,
                    MEM_ACCESS_INDEX(1, 2, 3), MEM_ACCESS_INDEX(4, 5, 6), WIDE(3), WIDE(4), 1}},
    {RECORD_RESIDENCY, 8000, .residency = {1, WIDE(0), WIDE(1), WIDE(2)}},
    {RECORD_SHUTDOWN, 8000, .shutdown = {2}},
    {RECORD_HEAP_SNAPSHOT, 8000,
     .heap_snapshot = {2, SNAPSHOT_OF_CORE, LOSS_UNCERTAIN, 1, 7000, WIDE(1), WIDE(2), WIDE(3),
                       WIDE(4), "a doubt"}},
    {RECORD_HOLDER, 8000, .holder = {0, 0, 0, "server", "", 1, WIDE(0), WIDE(1), WIDE(2)}},
    {RECORD_HOLDER, 8000, .holder = {1, 1, 5, "->ids", "std::map<int, int>", WIDE(0), 2, 3, 4}},
    {RECORD_HELD, 8000, .held = {1, 5, REACHABLE, 2, 1, 0, WIDE(0), WIDE(1), 0, 0}},
    {RECORD_HELD, 8000, .held = {0, 0, LOST_INDIRECTLY, 0, 0, WIDE(0), 2, 3, 1, 4}},
    {RECORD_CONTENTS, 8000, .contents = {"a type", WIDE(0), WIDE(1), WIDE(2)}},
    {RECORD_RESIDENT, 8000, .resident = {{1, 2, 3, 4, 5, 6, 7, WIDE(0)}, 1, 8, 9, 10, WIDE(1)}},
    {RECORD_RESIDENT_BLOCKS, 8000, .resident_blocks = {1, 5, WIDE(0), WIDE(1)}},
    {RECORD_FREE_MEMORY, 8000, .free_memory = {ALLOCATOR_PYMALLOC, 2, WIDE(0), 3, 4, 5, 6}},
    {RECORD_PIN, 8000, .pin = {1, 5, 1, "a type", 2, 3, 4, WIDE(0)}},
    {RECORD_CHECKPOINT, 8000, .checkpoint = {WIDE(0), WIDE(1), 2, 3}},
    {RECORD_LEVEL, 8000, .level = {1, 5, BLOCK_SAMPLED, WIDE(0), WIDE(1), WIDE(2)}},
    {RECORD_TOTALS, 8000,
     .totals = {1, LAYER_POOL, "host", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, WIDE(0)}},
    {RECORD_SITE_TOTALS, 8000, .site_totals = {1, 5, BLOCK_SAMPLED, 1, 2, 3, 4, 5, 6, WIDE(0)}},
    {RECORD_IMAGE_END, 1000 * NS_PER_SECOND,
     .image_end = {2, IMAGE_GONE, 139, OOM_CGROUP, 1, 1, 4096}},
};

struct heap {
    GRand *random;
    GArray *live, *freed; /* of struct allocation_record */
    uint64_t edge;
    uint32_t last_stack;
};

static uint32_t below(struct heap *heap, uint32_t limit)
{
    return g_rand_int(heap->random) % limit;
}

/* Mostly one of the last few, as programs do. */
static struct allocation_record take_block(struct heap *heap, GArray *blocks)
{
    guint index = blocks->len - 1 - below(heap, below(heap, 4) ? MIN(blocks->len, 3) : blocks->len);
    struct allocation_record block = g_array_index(blocks, struct allocation_record, index);
    g_array_remove_index_fast(blocks, index);
    return block;
}

static struct allocation_record new_block(struct heap *heap)
{
    struct allocation_record block = {.ledger = below(heap, 20) ? 1 : 2,
                                      .thread = 100 + !below(heap, 9)};
    block.stack = below(heap, 2) ? 4 : below(heap, heap->last_stack + 1);
    block.size = below(heap, 3) ? 24 : below(heap, 1U << below(heap, 24));
    if (!below(heap, 50))
        heap->edge = (uint64_t)g_rand_int(heap->random) << (3 + below(heap, 30));
    block.address = heap->edge;
    heap->edge += (block.size + 23) & ~UINT64_C(15);
    return block;
}

static struct record random_record(struct heap *heap)
{
    uint32_t choice = below(heap, 100);
    if (choice < 2) {
        uint32_t caller = below(heap, ++heap->last_stack);
        return (struct record){RECORD_STACK, .stack = {heap->last_stack, caller, 1 + choice}};
    }
    struct allocation_record block;
    if (choice < 45 && heap->live->len) {
        block = take_block(heap, heap->live);
        g_array_append_val(heap->freed, block);
        return (struct record){RECORD_RELEASE,
                               .release = {block.ledger, block.thread, block.address, 0, 0}};
    }
    block = choice < 80 && heap->freed->len ? take_block(heap, heap->freed) : new_block(heap);
    block.duration = below(heap, choice == 99 ? 1000000 : 100);
    g_array_append_val(heap->live, block);
    return (struct record){RECORD_ALLOCATION, .allocation = block};
}

GArray *session_sample(uint32_t seed, size_t events)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) live = g_array_new(FALSE, FALSE, sizeof(struct allocation_record));
    g_autoptr(GArray) freed = g_array_copy(live);
    struct heap heap = {random, live, freed, 0x555555550000, 5};
    GArray *records = g_array_new(FALSE, FALSE, sizeof(struct record));
    g_array_append_vals(records, EVERY_KIND, G_N_ELEMENTS(EVERY_KIND));
    uint64_t time = EVERY_KIND[G_N_ELEMENTS(EVERY_KIND) - 1].time;
    for (size_t i = 0; i <= events; i++) {
        struct record record =
            i < events ? random_record(&heap) : (struct record){.kind = RECORD_END};
        record.time = time += below(&heap, below(&heap, 100) ? 300 : 100000000);
        g_array_append_val(records, record);
    }
    return records;
}

#define NUMBERS(...) \
    add_numbers(text, (uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))

static void add_numbers(GString *text, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%" PRIu64 " ", numbers[i]);
}

char *record_text(const struct record *r)
{
    GString *text = g_string_new(NULL);
    const struct allocation_record *block = &r->allocation;
    const struct process_memory_record *memory = &r->process_memory;
    NUMBERS(r->kind);
    switch (r->kind) {
    case RECORD_INFO:
        g_string_append_printf(text, "%s|%s", r->info.key, r->info.value);
        break;
    case RECORD_NOTE:
        NUMBERS(r->note.kind, r->note.image);
        g_string_append(text, r->note.text);
        break;
    case RECORD_LOSS:
        NUMBERS(r->loss.count);
        break;
    case RECORD_IMAGE_START:
        NUMBERS(r->image_start.id, r->image_start.pid, r->image_start.parent,
                r->image_start.origin);
        g_string_append_printf(text, "%s|%s|%s", r->image_start.name, r->image_start.path,
                               r->image_start.command_line);
        break;
    case RECORD_IMAGE_END:
        NUMBERS(r->image_end.id, r->image_end.end_reason, r->image_end.status,
                r->image_end.oom_cause, r->image_end.is_oom_doubtful, r->image_end.is_group_kill,
                r->image_end.limit);
        break;
    case RECORD_MODULE:
        g_string_append_printf(text, "%u %s|%s %u", r->module.id, r->module.path,
                               r->module.build_id, r->module.has_go);
        break;
    case RECORD_MODULE_MAP:
        NUMBERS(r->module_map.image, r->module_map.module, r->module_map.start, r->module_map.end,
                r->module_map.bias);
        break;
    case RECORD_FRAME:
        NUMBERS(r->frame.id, r->frame.kind, r->frame.module, r->frame.address);
        break;
    case RECORD_SYMBOL:
        NUMBERS(r->symbol.frame, r->symbol.count);
        for (uint32_t i = 0; i < r->symbol.count; i++) {
            const struct source_location *at = &r->symbol.locations[i];
            g_string_append_printf(text, "%s|%s|%u ", at->function, at->file, at->line);
        }
        break;
    case RECORD_STACK:
        NUMBERS(r->stack.id, r->stack.caller, r->stack.frame);
        break;
    case RECORD_LEDGER:
        NUMBERS(r->ledger.id, r->ledger.image, r->ledger.layer);
        g_string_append(text, r->ledger.device);
        break;
    case RECORD_ALLOCATION:
    case RECORD_FAILURE:
        NUMBERS(block->ledger, block->thread, block->stack, block->flags, block->address,
                block->size, r->kind == RECORD_FAILURE ? block->duration : 0, block->weight,
                block->handle, block->shared_object, block->shared_offset);
        break;
    case RECORD_RELEASE:
        NUMBERS(r->release.ledger, r->release.thread, r->release.address, r->release.size);
        break;
    case RECORD_PROCESS_MEMORY:
        NUMBERS(memory->image, memory->rss, memory->peak_rss, memory->anonymous, memory->file,
                memory->shmem, memory->swap, memory->pss, memory->private_dirty, memory->shared,
                memory->static_data, memory->cgroup, memory->limit, memory->limit_swap,
                memory->cgroup_used, memory->tracing_used);
        break;
    case RECORD_STRING:
        g_string_append_printf(text, "%u %s", r->string.id, r->string.text);
        break;
    case RECORD_MARK:
        NUMBERS(r->mark.kind, r->mark.image, r->mark.thread, r->mark.stack, r->mark.text,
                r->mark.range);
        break;
    case RECORD_LAUNCH:
        NUMBERS(r->launch.kind, r->launch.image, r->launch.thread, r->launch.stack, r->launch.name,
                r->launch.device, r->launch.bytes);
        break;
    case RECORD_ACCESS:
        NUMBERS(r->access.ledger, r->access.thread, r->access.flags, r->access.address,
                r->access.offset, r->access.bytes);
        break;
    case RECORD_RESERVE:
        NUMBERS(r->reserve.ledger, r->reserve.bytes);
        break;
    case RECORD_CALL:
        NUMBERS(r->call.image, r->call.thread, r->call.function, r->call.file, r->call.line,
                r->call.duration);
        break;
    case RECORD_MEM_ACCESS:
        NUMBERS(r->mem_access.image, r->mem_access.thread, r->mem_access.stack, r->mem_access.flags,
                r->mem_access.ledger, r->mem_access.launch, r->mem_access.space,
                r->mem_access.watch, r->mem_access.block, r->mem_access.address,
                r->mem_access.offset, r->mem_access.bytes, r->mem_access.thread_index,
                r->mem_access.block_index, r->mem_access.old_value, r->mem_access.new_value,
                r->mem_access.has_values);
        break;
    case RECORD_SHUTDOWN:
        NUMBERS(r->shutdown.image);
        break;
    case RECORD_RESIDENCY:
        NUMBERS(r->residency.ledger, r->residency.address, r->residency.size,
                r->residency.resident);
        break;
    case RECORD_PAUSE:
        NUMBERS(r->pause.image, r->pause.is_paused);
        break;
    case RECORD_SNAPSHOT:
        NUMBERS(r->snapshot.image, r->snapshot.thread, r->snapshot.stack, r->snapshot.name);
        break;
    case RECORD_WATCH:
        NUMBERS(r->watch.kind, r->watch.image, r->watch.thread, r->watch.stack, r->watch.name,
                r->watch.operator_name, r->watch.address, r->watch.bytes, r->watch.checksum);
        break;
    case RECORD_TENSOR:
        NUMBERS(r->tensor.ledger, r->tensor.role, r->tensor.operator_name, r->tensor.module_path,
                r->tensor.address);
        break;
    case RECORD_TENSOR_TYPE:
        NUMBERS(r->tensor_type.ledger, r->tensor_type.type, r->tensor_type.address);
        break;
    case RECORD_OWNER:
        NUMBERS(r->owner.ledger, r->owner.owner, r->owner.address);
        break;
    case RECORD_HEAP_SNAPSHOT:
        NUMBERS(r->heap_snapshot.image, r->heap_snapshot.trigger, r->heap_snapshot.certainty,
                r->heap_snapshot.lacks_blocks, r->heap_snapshot.time, r->heap_snapshot.pause,
                r->heap_snapshot.duration, r->heap_snapshot.blocks, r->heap_snapshot.bytes);
        g_string_append(text, r->heap_snapshot.doubt);
        break;
    case RECORD_HOLDER:
        NUMBERS(r->holder.parent, r->holder.ledger, r->holder.stack, r->holder.count,
                r->holder.reached_blocks, r->holder.reached_bytes, r->holder.retained_bytes);
        g_string_append_printf(text, "%s|%s", r->holder.step, r->holder.type);
        break;
    case RECORD_HELD:
        NUMBERS(r->held.ledger, r->held.stack, r->held.state, r->held.holder, r->held.is_estimated,
                r->held.size, r->held.count, r->held.bytes, r->held.cause_ledger,
                r->held.cause_stack);
        break;
    case RECORD_CONTENTS:
        NUMBERS(r->contents.size, r->contents.count, r->contents.bytes);
        g_string_append(text, r->contents.type);
        break;
    case RECORD_RESIDENT:
        add_numbers(text, r->resident.bytes, RESIDENT_KINDS);
        NUMBERS(r->resident.is_estimated, r->resident.stacks, r->resident.swap, r->resident.huge,
                r->resident.huge_zeros, r->resident.unrecorded, r->resident.file_copies);
        break;
    case RECORD_RESIDENT_BLOCKS:
        NUMBERS(r->resident_blocks.ledger, r->resident_blocks.stack, r->resident_blocks.bytes,
                r->resident_blocks.resident);
        break;
    case RECORD_FREE_MEMORY:
        NUMBERS(r->free_memory.allocator, r->free_memory.arenas, r->free_memory.bytes,
                r->free_memory.in_whole_pages, r->free_memory.at_top, r->free_memory.in_first_arena,
                r->free_memory.at_first_top);
        break;
    case RECORD_PIN:
        NUMBERS(r->pin.ledger, r->pin.stack, r->pin.is_estimated, r->pin.size, r->pin.count,
                r->pin.bytes, r->pin.pinned);
        g_string_append(text, r->pin.type);
        break;
    case RECORD_CHECKPOINT:
        NUMBERS(r->checkpoint.end_time, r->checkpoint.lost_events, r->checkpoint.processes,
                r->checkpoint.steps);
        break;
    case RECORD_LEVEL:
        NUMBERS(r->level.ledger, r->level.stack, r->level.flags, r->level.count, r->level.bytes,
                r->level.blocks);
        break;
    case RECORD_TOTALS:
        NUMBERS(r->totals.ledger, r->totals.layer, r->totals.count, r->totals.bytes,
                r->totals.releases, r->totals.failures, r->totals.allocation_time,
                r->totals.peak_bytes, r->totals.usage_blocks, r->totals.usage_bytes,
                r->totals.usage_peak, r->totals.peak_deviation, r->totals.widest_interval,
                r->totals.level_deviation);
        g_string_append(text, r->totals.device);
        break;
    case RECORD_SITE_TOTALS:
        NUMBERS(r->site_totals.ledger, r->site_totals.stack, r->site_totals.flags,
                r->site_totals.count, r->site_totals.bytes, r->site_totals.blocks,
                r->site_totals.sample_bytes, r->site_totals.released,
                r->site_totals.released_touched, r->site_totals.released_unmeasured);
        break;
    case RECORD_FORGET:
    case RECORD_KEPT_IDS:
    case RECORD_END:
        break;
    }
    return g_string_free(text, FALSE);
}

static bool is_id(uint32_t id, uint32_t count)
{
    return id >= 1 && id <= count;
}

bool record_rules_kept(struct record_rules *seen, const struct record *r)
{
    if (r->time < seen->time)
        return false;
    seen->time = r->time;
    uint32_t next_stack = STACK_FIRST_ID + seen->stacks;
    switch (r->kind) {
    case RECORD_NOTE:
        return r->note.kind <= NOTE_NO_ALLOCATOR && r->note.image <= seen->images;
    case RECORD_IMAGE_START:
        return r->image_start.parent <= seen->images && r->image_start.id == ++seen->images &&
               r->image_start.origin <= IMAGE_EXECUTED;
    case RECORD_IMAGE_END:
        return is_id(r->image_end.id, seen->images) && r->image_end.end_reason <= IMAGE_GONE;
    case RECORD_MODULE:
        return r->module.id == ++seen->modules;
    case RECORD_MODULE_MAP:
        return is_id(r->module_map.image, seen->images) &&
               is_id(r->module_map.module, seen->modules);
    case RECORD_FRAME:
        return r->frame.id == ++seen->frames && r->frame.kind <= FRAME_PYTHON &&
               r->frame.module <= seen->modules;
    case RECORD_SYMBOL:
        return is_id(r->symbol.frame, seen->frames);
    case RECORD_STACK:
        seen->stacks++;
        return r->stack.id == next_stack && r->stack.caller < next_stack &&
               is_id(r->stack.frame, seen->frames);
    case RECORD_LEDGER:
        return r->ledger.id == ++seen->ledgers && is_id(r->ledger.image, seen->images) &&
               r->ledger.layer < LAYER_COUNT;
    case RECORD_ALLOCATION:
    case RECORD_FAILURE:
        return is_id(r->allocation.ledger, seen->ledgers) && r->allocation.stack < next_stack;
    case RECORD_RELEASE:
        return is_id(r->release.ledger, seen->ledgers);
    case RECORD_PROCESS_MEMORY:
        return is_id(r->process_memory.image, seen->images);
    case RECORD_STRING:
        return r->string.id == ++seen->strings;
    case RECORD_MARK:
        return r->mark.kind <= MARK_STEP && is_id(r->mark.image, seen->images) &&
               r->mark.stack < next_stack && r->mark.text <= seen->strings;
    case RECORD_LAUNCH:
        return r->launch.kind <= LAUNCH_OPERATOR_END && is_id(r->launch.image, seen->images) &&
               r->launch.stack < next_stack && r->launch.name <= seen->strings &&
               r->launch.device <= seen->strings;
    case RECORD_ACCESS:
        return is_id(r->access.ledger, seen->ledgers);
    case RECORD_RESERVE:
        return is_id(r->reserve.ledger, seen->ledgers);
    case RECORD_CALL:
        return is_id(r->call.image, seen->images) && is_id(r->call.function, seen->strings) &&
               is_id(r->call.file, seen->strings);
    case RECORD_MEM_ACCESS:
        return is_id(r->mem_access.image, seen->images) && r->mem_access.stack < next_stack &&
               r->mem_access.ledger <= seen->ledgers && r->mem_access.launch <= seen->strings &&
               r->mem_access.watch <= seen->strings && r->mem_access.space <= SPACE_LOCAL;
    case RECORD_SHUTDOWN:
        return is_id(r->shutdown.image, seen->images);
    case RECORD_RESIDENCY:
        return is_id(r->residency.ledger, seen->ledgers);
    case RECORD_PAUSE:
        return is_id(r->pause.image, seen->images);
    case RECORD_SNAPSHOT:
        return is_id(r->snapshot.image, seen->images) && r->snapshot.stack < next_stack &&
               r->snapshot.name <= seen->strings;
    case RECORD_WATCH:
        return r->watch.kind <= WATCH_CHANGED_BEFORE && is_id(r->watch.image, seen->images) &&
               r->watch.stack < next_stack && r->watch.name <= seen->strings &&
               r->watch.operator_name <= seen->strings;
    case RECORD_TENSOR:
        return is_id(r->tensor.ledger, seen->ledgers) && r->tensor.role < TENSOR_ROLES &&
               r->tensor.operator_name <= seen->strings && r->tensor.module_path <= seen->strings;
    case RECORD_TENSOR_TYPE:
        return is_id(r->tensor_type.ledger, seen->ledgers) &&
               is_id(r->tensor_type.type, seen->strings);
    case RECORD_OWNER:
        return is_id(r->owner.ledger, seen->ledgers) && is_id(r->owner.owner, seen->strings);
    case RECORD_HEAP_SNAPSHOT:
        return is_id(r->heap_snapshot.image, seen->images) &&
               r->heap_snapshot.trigger <= SNAPSHOT_INTERIM &&
               r->heap_snapshot.certainty <= LOSS_NOT_JUDGED;
    case RECORD_HOLDER:
        return r->holder.ledger <= seen->ledgers && r->holder.stack < next_stack;
    case RECORD_HELD:
        return MAX(r->held.ledger, r->held.cause_ledger) <= seen->ledgers &&
               MAX(r->held.stack, r->held.cause_stack) < next_stack &&
               r->held.state <= LOST_INDIRECTLY;
    case RECORD_RESIDENT_BLOCKS:
        return is_id(r->resident_blocks.ledger, seen->ledgers) &&
               r->resident_blocks.stack < next_stack;
    case RECORD_FREE_MEMORY:
        return r->free_memory.allocator < WALKED_ALLOCATORS;
    case RECORD_PIN:
        return r->pin.ledger <= seen->ledgers && r->pin.stack < next_stack;
    case RECORD_LEVEL:
        return is_id(r->level.ledger, seen->ledgers) && r->level.stack < next_stack &&
               r->level.flags <= ALL_BLOCK_FLAGS;
    case RECORD_TOTALS:
        return r->totals.ledger <= seen->ledgers && r->totals.layer < LAYER_COUNT;
    case RECORD_SITE_TOTALS:
        return is_id(r->site_totals.ledger, seen->ledgers) && r->site_totals.stack < next_stack &&
               r->site_totals.flags <= ALL_BLOCK_FLAGS;
    case RECORD_FORGET:
    case RECORD_KEPT_IDS:
        return false;
    case RECORD_CHECKPOINT:
    case RECORD_CONTENTS:
    case RECORD_RESIDENT:
    case RECORD_INFO:
    case RECORD_LOSS:
    case RECORD_END:
        return true;
    }
    return false;
}

void append_chunk(struct buffer *file, const void *content, size_t size)
{
    size_t bound = ZSTD_compressBound(size);
    g_autofree void *frame = g_malloc(bound);
    size_t packed = ZSTD_compress(frame, bound, content, size, 1);
    struct checked_number stated = checked_number(packed);
    put_bytes(file, &stated, sizeof stated);
    put_bytes(file, frame, packed);
}
