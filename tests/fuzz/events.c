/*
 * What a traced process sends: calls of every row, announcements, traps and Python's code; the
 * bytes of a ring; and the CUDA tool's files. The first byte picks the options.
 */
#include <inttypes.h>

#include "abi/announcement.h"
#include "abi/device_spool.h"
#include "collect/engine/ptrace/ring_source.h"
#include "collect/pipeline/merge.h"
#include "collect/probes/drivers/driver.h"
#include "tests/fuzz/collector.h"
#include "tests/fuzz/fuzz.h"

#define ROWS_IN_A_SEED 12
#define RING_BYTES 8192
#define WITH_PYTHON 32
#define RETURNED_WELL (EVENT_RETURN | EVENT_WANTED | WALK_WHOLE << EVENT_WALK_SHIFT)

static void send_event(struct collector *collector, struct event_source *source,
                       const struct event *event)
{
    source->current.event = event;
    collector->record_sink.time += 1000;
    interpreter_apply(collector->interpreter, source);
}

static void send_copy(struct collector *collector, struct event_source *source, uint16_t row,
                      struct input *piece)
{
    struct event event;
    uint64_t number = input_byte(piece), words = input_number(piece) % (MAX_FRAMES + 1);
    event.header = (struct event_header){.row = row, .frame_count = words, .kept_frames = number};
    input_copy(piece, event.words, words * sizeof *event.words);
    send_event(collector, source, &event);
}

/* A piece is a row, and then a copy (if its first byte is 0) or a call. */
static void send_piece(struct collector *collector, struct event_source *source, struct input piece)
{
    uint16_t row;
    input_copy(&piece, &row, sizeof row);
    if (row < TRAP_ROW)
        row %= collector_table()->count;
    uint8_t thread = input_byte(&piece);
    if (!thread) {
        send_copy(collector, source, row, &piece);
        return;
    }
    source->current.thread = thread % 4;
    struct event event;
    event.header = (struct event_header){.row = row, .flags = input_byte(&piece)};
    event.header.kept_frames = input_number(&piece);
    unsigned values = event.header.value_count = input_byte(&piece) % (VALUE_COUNT + 1), count = 0;
    while (count < values || (piece.size && count < values + MAX_FRAMES))
        event.words[count++] = input_number(&piece);
    event.header.frame_count = count - values;
    send_event(collector, source, &event);
}

static void run_events(struct input input)
{
    struct collector collector;
    collector_start(&collector, input_byte(&input));
    struct event_source source = {.current = {.image = IMAGE, .thread = 1}};
    for (struct input piece; input_piece(&input, &piece);)
        send_piece(&collector, &source, piece);
    collector_finish(&collector);
}

static void put_copy(GString *seed, uint16_t row, uint8_t number, size_t words, const void *bytes,
                     size_t size)
{
    const char head[] = {row, row >> 8, 0, number};
    g_string_append_len(seed, head, sizeof head);
    seed_put_number(seed, words);
    g_string_append_len(seed, bytes, (gssize)size);
    g_string_append(seed, SEPARATOR);
}

/* The words that follow the values are frames. */
static void put_call(GString *seed, uint16_t row, uint8_t values, const uint64_t *words,
                     size_t count)
{
    const char head[] = {row, row >> 8, 1, RETURNED_WELL, 0, values};
    g_string_append_len(seed, head, sizeof head);
    for (size_t i = 0; i < count; i++)
        seed_put_number(seed, words[i]);
    g_string_append(seed, SEPARATOR);
}

#define PUT_CALL(seed, row, values, ...)                   \
    put_call(seed, row, values, (uint64_t[]){__VA_ARGS__}, \
             sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void add_seed(GString *seed)
{
    seed_add(seed->str, seed->len);
    g_string_truncate(seed, 1);
}

static uint16_t row_of(const char *symbol)
{
    const GPtrArray *probes = g_hash_table_lookup(collector_table()->by_symbol, symbol);
    return (const struct probe *)probes->pdata[0] - collector_table()->probes;
}

static void put_row(GString *seed, uint16_t row)
{
    static const uint32_t SMALL[24] = {1, 1, 2, 0x40};
    static const char VERSION[] = "12345678550.1", KERNEL[] = "k(int*, s)";
    const struct probe *probe = &collector_table()->probes[row];
    const struct command *command = probe->row.selector.mask ? probe->detail : NULL;
    for (uint8_t i = 0; i < MAX_COPIES && probe->row.copies[i].kind; i++) {
        const struct copy *copy = &probe->row.copies[i];
        size_t words = copy->size ? (copy->size + 7U) / 8 : 2 * (1 + POINTED_WORDS);
        if (copy->kind == COPY_TEXT)
            put_copy(seed, row, i, words, KERNEL, sizeof KERNEL);
        else if (command && strstr(command->name, "VERSION"))
            put_copy(seed, row, i, words, VERSION, sizeof VERSION);
        else
            put_copy(seed, row, i, words, SMALL, MIN(sizeof SMALL, 8 * words));
    }
    uint64_t one = probe->row.layer == LAYER_MAPPING ? 4096 : 1;
    PUT_CALL(seed, row, VALUE_COUNT, one, command ? collector_node(command) : one,
             command ? probe->row.selector.value : 8 * one, 1, one, 1, 1, 1, 1, 9, 99);
}

static void seed_rows(GString *seed)
{
    const struct probe_table *table = collector_table();
    uint16_t version = 0;
    for (unsigned row = 0; row < table->count; row++)
        if (table->probes[row].row.selector.mask == WHOLE_COMMAND &&
            strstr(((const struct command *)table->probes[row].detail)->name, "VERSION"))
            version = row;
    for (unsigned row = 0; row < table->count; row++) {
        if (seed->len == 1 && table->probes[row].row.layer == LAYER_DRIVER)
            put_row(seed, version);
        put_row(seed, row);
        if ((row + 1) % ROWS_IN_A_SEED == 0 || row + 1 == table->count)
            add_seed(seed);
    }
}

static void put_announcement(GString *seed, enum announcement what, uint64_t id)
{
    static const char TEXT[] = "0 a b\nc";
    uint16_t row = row_of("memtrace_announce");
    put_copy(seed, row, 0, 1, TEXT, sizeof TEXT);
    PUT_CALL(seed, row, VALUE_COUNT, what, 1, 8, 0, BY_MEMTRACE, id, 3);
}

static void seed_events(G_GNUC_UNUSED char **files)
{
    g_autoptr(GString) seed = g_string_append_c(g_string_new(NULL), 0);
    seed_rows(seed);
    for (enum announcement what = ANNOUNCE_MARK; what <= ANNOUNCE_DEVICE_GAP; what++) {
        put_announcement(seed, ANNOUNCE_ALLOCATION, 1);
        put_announcement(seed, what - 1, 1);
        put_announcement(seed, what, 1);
        add_seed(seed);
    }

    /* mov %rax, 2(%rax) */
    struct trapped_state state = {.fault_address = 2, .is_write = true, .code = "\x48\x89\x40\x02"};
    size_t size = offsetof(struct trapped_state, vectors);
    for (enum trap_event choice = TRAP_CHOSEN; choice <= TRAP_WATCHED; choice++) {
        put_row(seed, row_of("malloc"));
        PUT_CALL(seed, TRAP_ROW, 5, choice, 1, 32, 1, 0);
        put_copy(seed, TRAP_ROW, 0, size / 8, &state, size);
        PUT_CALL(seed, TRAP_ROW, 1, TRAP_ACCESS, 9);
        PUT_CALL(seed, TRAP_ROW, 4, TRAP_WRITTEN, 2, 5, 6);
        PUT_CALL(seed, TRAP_ROW, 3, TRAP_DROPPED, 1, 1);
        PUT_CALL(seed, TRAP_ROW, 2, TRAP_NOTICE, NOTICE_SANDBOX);
        add_seed(seed);
    }

    seed->str[0] = WITH_PYTHON;
    for (enum python_part part = 0; part < PYTHON_PARTS; part++)
        PUT_CALL(seed, PYTHON_CODE_ROW, PYTHON_VALUES, PYTHON_FIRST_CODE, 1, part, 1, 0, 2, 0x02e8);
    PUT_CALL(seed, row_of("malloc"), BLOCK_VALUES, 0, 1, 8, 0, 99, 9, 20,
             FRAME_IS_PYTHON | PYTHON_ENTRY | PYTHON_FIRST_CODE << PYTHON_INSTRUCTION_BITS | 1);
    add_seed(seed);
}

const struct fuzz_target events_target = {run_events, .seed = seed_events};

/* Each piece is what the process writes between two rounds, and then where it says the head is. */
static void run_ring(struct input input)
{
    static struct recorder_process process;
    static struct recorder_thread thread;
    static uint64_t ring[(RING_BYTES + RING_SLACK) / sizeof(uint64_t)];
    static struct channel *channel;
    struct tick_clock clock = {.scale = 1 << TICK_SCALE_BITS, .horizon = UINT32_MAX};
    struct channel_setup setup = {.clock = &clock};
    channel = channel ?: g_atomic_rc_box_new0(struct channel);
    *channel = (struct channel){&setup, IMAGE, &process, .round = clock.horizon};
    struct thread_slot slot = {channel, &thread, memset(ring, 0, sizeof ring), RING_BYTES,
                               .tid = 1};
    thread.head = 0;

    struct collector collector;
    collector_start(&collector, input_byte(&input));
    struct merge *merge = merge_new();
    merge_add(merge, ring_source_new(&slot));
    for (struct input piece; input_piece(&input, &piece);) {
        uint64_t skew = input_number(&piece), size = MIN(piece.size, RING_SLACK);
        memcpy(slot.ring + thread.head % RING_BYTES, piece.bytes, size);
        thread.head += size + skew;
        bool is_busy = false;
        merge_refill(merge, clock.horizon, &is_busy);
        while (merge_apply(merge, clock.horizon, 0, &collector.record_sink, collector.interpreter))
            ;
    }
    merge_free(merge);
    collector_finish(&collector);
}

static void seed_ring(G_GNUC_UNUSED char **files)
{
    g_autoptr(GString) seed = g_string_append_c(g_string_new(NULL), 0);
    for (const char *const *name = TEXTS("malloc", "realloc", "free", "mmap"); *name; name++) {
        struct event event = {{1, row_of(*name), 2, 1, VALUE_COUNT, RETURNED_WELL},
                              {4096, 4096, 8192, [VALUE_COUNT] = 9, 99}};
        seed_put_number(seed, 0);
        g_string_append_len(seed, (const char *)&event, offsetof(struct event, words[11]));
        g_string_append(seed, SEPARATOR);
    }
    add_seed(seed);
}

const struct fuzz_target ring_target = {run_ring, .seed = seed_ring};

/* The file of a launch, and then a cubin. */
static void run_spool(struct input input)
{
    struct collector collector;
    struct input launch = input;
    collector_start(&collector, input_byte(&input));
    input_piece(&input, &launch);
    input_save(launch, SPOOL "/0000000000000001");
    input_save(input, SPOOL "/0000000000000002");

    g_autoptr(GString) calls = g_string_new(NULL);
    put_announcement(calls, ANNOUNCE_ALLOCATION, 1);
    put_announcement(calls, ANNOUNCE_DEVICE_CODE, 2);
    put_announcement(calls, ANNOUNCE_DEVICE_ACCESSES, 1);
    struct event_source source = {.current = {.image = IMAGE, .thread = 1}};
    for (struct input all = {(uint8_t *)calls->str, calls->len}, piece; input_piece(&all, &piece);)
        send_piece(&collector, &source, piece);
    collector_finish(&collector);
}

static void seed_spool(char **files)
{
    const struct {
        struct spooled_launch head;
        char name[8];
        struct device_access accesses[2];
    } launch = {{3, 0, 256, 2, 2, 0, sizeof launch.name},
                "kernel",
                {{2, 16, .bytes = 4, .direction = DEVICE_READ}, {2, 999, .space = DEVICE_SHARED}}};
    g_autoptr(GString) seed = g_string_append_c(g_string_new(NULL), 0);
    g_string_append_len(seed, (const char *)&launch, sizeof launch);
    g_string_append(seed, SEPARATOR);
    seed_add(seed->str, seed->len);
    seed_put_file(seed, *files);
    add_seed(seed);
}

const struct fuzz_target spool_target = {run_spool, .seed = seed_spool};
