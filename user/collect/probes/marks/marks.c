/*
 * Marks and ranges. libmemtrace announces its own, and those of NVTX v3 and mstx, whose tool it is
 * in a launched program. ROCTx and the older libnvToolsExt are libraries, and have rows.
 */
#include "collect/probes/marks/marks.h"

#include <string.h>

#include "base/units.h"
#include "collect/ledgers/spool.h"

#define MAX_OPEN_RANGES 65536
#define MAX_TEXT_BYTES (32 * MIB)
#define NVTX_MESSAGE_ASCII 1

enum mark_value {
    VALUE_WHAT,
    VALUE_TEXT,
    VALUE_BYTES = VALUE_SIZE,
    VALUE_BY = VALUE_DURATION + 1,
    VALUE_ID,
    VALUE_DETAIL,
    VALUE_MESSAGE_TYPE,
};

struct open_range {
    uint64_t number;
    const char *text;
};

/* The ranges that a thread has pushed in one domain, or that were started with one id. */
struct range_stack {
    struct {
        uint64_t id;
        uint32_t thread; /* 0 for ranges with an id */
        uint32_t by;
    } key;
    GArray *ranges;
    uint64_t left_out; /* these lie above `ranges` */
};

struct marks {
    GHashTable *stacks, *texts;
    uint64_t latest_range, open_ranges, text_bytes;
    bool is_nvtx_tool;
};

static guint hash_stack(const void *pointer)
{
    const struct range_stack *stack = pointer;
    return g_int64_hash(&stack->key.id) * 31 + stack->key.thread;
}

static gboolean same_stack(const void *left, const void *right)
{
    return !memcmp(left, right, sizeof((struct range_stack *)NULL)->key);
}

static void free_stack(void *stack)
{
    g_array_unref(((struct range_stack *)stack)->ranges);
    g_free(stack);
}

static void start_marks(void *state)
{
    struct marks *marks = state;
    marks->stacks = g_hash_table_new_full(hash_stack, same_stack, free_stack, NULL);
    marks->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void clear_marks(void *state)
{
    struct marks *marks = state;
    g_hash_table_unref(marks->stacks);
    g_hash_table_unref(marks->texts);
}

static const struct state_class MARKS = {sizeof(struct marks), start_marks, clear_marks};

const char *marks_keep_text(struct device_state *state, const char *text)
{
    struct marks *marks = device_state_state(state, &MARKS);
    /* The engines differ by a byte in how much they read. */
    g_autofree char *cut = g_strndup(text, text ? strnlen(text, MAX_ANNOUNCED_TEXT) : 0);
    char *kept = cut ? g_hash_table_lookup(marks->texts, cut) : NULL;
    if (kept || !cut)
        return kept;
    if (marks->text_bytes > MAX_TEXT_BYTES) {
        device_state_tally(state, NOTE_REMARK, "Past %s of distinct texts, new ones were left out",
                           SIZE_TEXT(MAX_TEXT_BYTES));
        return NULL;
    }
    marks->text_bytes += strlen(cut) + 1;
    g_hash_table_add(marks->texts, kept = g_steal_pointer(&cut));
    return kept;
}

static struct range_stack stack_key(const struct call *call, const struct announced *said)
{
    bool nests = said->what == ANNOUNCE_PUSH || said->what == ANNOUNCE_POP;
    return (struct range_stack){.key = {said->id, nests ? call->thread : 0, said->by}};
}

static void start_range(struct device_state *state, const struct call *call,
                        const struct announced *said)
{
    struct marks *marks = device_state_state(state, &MARKS);
    struct range_stack wanted = stack_key(call, said);
    struct range_stack *stack = g_hash_table_lookup(marks->stacks, &wanted);
    if (marks->open_ranges == MAX_OPEN_RANGES || (stack && stack->left_out)) {
        device_state_tally(state, NOTE_REMARK, "With %d ranges open, further ones were left out",
                           MAX_OPEN_RANGES);
        if (stack)
            stack->left_out++;
        return;
    }
    if (!stack) {
        wanted.ranges = g_array_new(FALSE, FALSE, sizeof(struct open_range));
        g_hash_table_add(marks->stacks, stack = g_memdup2(&wanted, sizeof wanted));
    }
    struct open_range range = {++marks->latest_range, marks_keep_text(state, said->text)};
    g_array_append_val(stack->ranges, range);
    marks->open_ranges++;
    device_state_mark(state, call, MARK_RANGE_START, range.text, range.number);
}

/* An end with no start is usual after an attach or a fork. */
static void end_range(struct device_state *state, const struct call *call,
                      const struct announced *said)
{
    struct marks *marks = device_state_state(state, &MARKS);
    struct range_stack wanted = stack_key(call, said);
    struct range_stack *stack = g_hash_table_lookup(marks->stacks, &wanted);
    if (!stack)
        return;
    if (stack->left_out) {
        stack->left_out--;
        return;
    }
    guint last = stack->ranges->len - 1;
    const struct open_range *range = &g_array_index(stack->ranges, struct open_range, last);
    device_state_mark(state, call, MARK_RANGE_END, range->text, range->number);
    marks->open_ranges--;
    g_array_set_size(stack->ranges, last);
    if (!last)
        g_hash_table_remove(marks->stacks, stack);
}

static void enter_call(struct device_state *state, const struct call *call,
                       const struct announced *said)
{
    const char *text = marks_keep_text(state, said->text),
               *newline = text ? strchr(text, '\n') : NULL;
    if (!newline)
        return;
    g_autofree char *function = g_strndup(text, newline - text);
    device_state_call(state, call, function, newline + 1, (uint32_t)said->id, said->size);
}

static void enter(struct device_state *state, const struct call *call, const struct announced *said)
{
    switch (said->what) {
    case ANNOUNCE_MARK:
    case ANNOUNCE_STEP:
        device_state_mark(state, call, said->what == ANNOUNCE_STEP ? MARK_STEP : MARK_POINT,
                          marks_keep_text(state, said->text), 0);
        break;
    case ANNOUNCE_PUSH:
    case ANNOUNCE_START:
        start_range(state, call, said);
        break;
    case ANNOUNCE_POP:
    case ANNOUNCE_END:
        end_range(state, call, said);
        break;
    case ANNOUNCE_RESUME:
    case ANNOUNCE_PAUSE:
        device_state_switch(state, said->what == ANNOUNCE_RESUME);
        break;
    case ANNOUNCE_SNAPSHOT:
        device_state_snapshot(state, call, marks_keep_text(state, said->text));
        break;
    case ANNOUNCE_CALL:
        enter_call(state, call, said);
        break;
    case ANNOUNCE_OWNER:
        device_state_label(state, said->id, marks_keep_text(state, said->text));
        break;
    case ANNOUNCE_OPERATOR ... ANNOUNCE_GAP:
    case ANNOUNCE_TENSOR_SCOPE:
    case ANNOUNCE_TENSOR:
        announced_operator_enter(state, call, said);
        break;
    case ANNOUNCE_HOST_WATCH: /* the recorder makes these into requests, and sends none */
        device_state_tally(state, NOTE_GAP,
                           "memtrace_watch() needs --engine ptrace, and was ignored");
        break;
    case ANNOUNCE_HOST_UNWATCH:
        break;
    case ANNOUNCE_DEVICE_TOOL ... ANNOUNCE_DEVICE_GAP:
        spool_enter(state, call, said);
        break;
    default:
        announced_pool_enter(state, call, said);
    }
}

static const char *checked_text(struct device_state *state, const struct call *call,
                                const char *text)
{
    if (!text && call->values[VALUE_TEXT])
        device_state_tally(state, NOTE_REMARK, "The text of a mark or range could not be read");
    return text;
}

static void hear_libmemtrace(struct device_state *state, const struct call *call)
{
    const uint64_t *values = call->values;
    struct announced said = {(uint32_t)values[VALUE_WHAT],
                             (uint32_t)values[VALUE_BY],
                             checked_text(state, call, call_text(call, 0)),
                             values[VALUE_ID],
                             values[VALUE_BYTES],
                             values[VALUE_DETAIL]};
    ((struct marks *)device_state_state(state, &MARKS))->is_nvtx_tool |= said.by == BY_NVTX;
    enter(state, call, &said);
}

static void hear_library(struct device_state *state, const struct call *call)
{
    struct announced said = *(const struct announced *)call->probe->detail;
    /* libnvToolsExt has then passed the call on to libmemtrace, which knows every form of text. */
    if (said.by == BY_NVTX && ((struct marks *)device_state_state(state, &MARKS))->is_nvtx_tool)
        return;
    bool is_plain = !call->probe->row.operands[VALUE_MESSAGE_TYPE].source ||
                    call->values[VALUE_MESSAGE_TYPE] == NVTX_MESSAGE_ASCII;
    said.text = checked_text(state, call, is_plain ? call_text(call, 0) : NULL);
    said.id = call->values[VALUE_ID];
    enter(state, call, &said);
}

// clang-format off
#define HOOK(flags) .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_UNSEEN, PROBE_ANNOUNCES | (flags), \
    .operands = {[VALUE_WHAT] = ARG(1), [VALUE_BY] = ARG(2), [VALUE_TEXT] = ARG(3), \
                 [VALUE_ID] = ARG(4), [VALUE_BYTES] = ARG(5), [VALUE_DETAIL] = ARG(6)}, \
    .copies = {TEXT_AT(VALUE_TEXT)}}, 0, hear_libmemtrace, NULL

/* Seen at the return: by then the library has read the text, and told its tool. */
#define CALL(by_, what_, copy, ...) \
    .row = {ACTION_DESCRIBE, LAYER_NONE, STATUS_NONE, 0, .operands = {__VA_ARGS__}, \
            .copies = {{copy, VALUE_TEXT, 0}}}, \
    0, hear_library, &(const struct announced){.what = ANNOUNCE_##what_, .by = (by_)}
#define PLAIN(by, what, ...) CALL(by, what, COPY_TEXT, [VALUE_TEXT] = ARG(1), __VA_ARGS__)
#define WIDE(what, ...) CALL(BY_NVTX, what, COPY_NONE, [VALUE_TEXT] = ARG(1), __VA_ARGS__)
/* nvtxEventAttributes_t */
#define EVENT(what, number, ...) CALL(BY_NVTX, what, COPY_TEXT, [VALUE_TEXT] = FIELD64(number, 40), \
    [VALUE_MESSAGE_TYPE] = FIELD32(number, 32), __VA_ARGS__)
#define ENDING(by, what, number) CALL(by, what, COPY_NONE, [VALUE_ID] = ARG(number))
#define GIVES_ID [VALUE_ID] = RETURNED

#define NVTX "libnvToolsExt"
#define ROCTX_ROWS(library) \
    {library, "roctxMarkA", PLAIN(BY_ROCTX, MARK, )}, \
    {library, "roctxRangePushA", PLAIN(BY_ROCTX, PUSH, )}, \
    {library, "roctxRangePop", ENDING(BY_ROCTX, POP, 0)}, \
    {library, "roctxRangeStartA", PLAIN(BY_ROCTX, START, GIVES_ID)}, \
    {library, "roctxRangeStop", ENDING(BY_ROCTX, END, 1)}

static const struct probe PROBES[] = {
    {"libmemtrace", "memtrace_announce", HOOK(0)},
    {"libmemtrace", "memtrace_announce_stackless", HOOK(PROBE_STACKLESS)},

    ROCTX_ROWS("libroctx64"),
    ROCTX_ROWS("librocprofiler-sdk-roctx"),

    {NVTX, "nvtxMarkA", PLAIN(BY_NVTX, MARK, )},
    {NVTX, "nvtxMarkW", WIDE(MARK, )},
    {NVTX, "nvtxMarkEx", EVENT(MARK, 1, )},
    {NVTX, "nvtxDomainMarkEx", EVENT(MARK, 2, )},
    {NVTX, "nvtxRangePushA", PLAIN(BY_NVTX, PUSH, )},
    {NVTX, "nvtxRangePushW", WIDE(PUSH, )},
    {NVTX, "nvtxRangePushEx", EVENT(PUSH, 1, )},
    {NVTX, "nvtxDomainRangePushEx", EVENT(PUSH, 2, [VALUE_ID] = ARG(1))},
    {NVTX, "nvtxRangePop", ENDING(BY_NVTX, POP, 0)},
    {NVTX, "nvtxDomainRangePop", ENDING(BY_NVTX, POP, 1)},
    {NVTX, "nvtxRangeStartA", PLAIN(BY_NVTX, START, GIVES_ID)},
    {NVTX, "nvtxRangeStartW", WIDE(START, GIVES_ID)},
    {NVTX, "nvtxRangeStartEx", EVENT(START, 1, GIVES_ID)},
    {NVTX, "nvtxDomainRangeStartEx", EVENT(START, 2, GIVES_ID)},
    {NVTX, "nvtxRangeEnd", ENDING(BY_NVTX, END, 1)},
    {NVTX, "nvtxDomainRangeEnd", ENDING(BY_NVTX, END, 2)},
};
// clang-format on

const struct probe_list MARK_PROBES = PROBE_LIST(PROBES, (1U << LAYER_COUNT) - 1);
