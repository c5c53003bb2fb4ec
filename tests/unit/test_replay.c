/* Random sessions, against a model that keeps every page and recounts after every event. */
#include <string.h>

#include "base/units.h"
#include "machine/constants.h"
#include "tests/unit/made_up_session.h"
#include "tests/unit/suite.h"

#define SEEDS 150
#define STEPS 400
#define MAX_IMAGES 6
#define SLOTS 24
#define NAMES 4
#define THREADS 2
#define OBJECTS 3

/* A heap block, or one page of a mapping. */
struct slot {
    uint64_t serial; /* of its allocation; 0 when free */
    uint64_t bytes, size, weight;
    unsigned name, thread, object, object_page;
    bool counted;
};

struct model_ledger {
    uint32_t id;
    bool mapping, running;
    struct slot slots[SLOTS];
    struct figures figures;
    uint64_t newest[THREADS];
    struct amount allocated[NAMES], at_peak[NAMES], temporary[NAMES];
};

struct model {
    struct made_up_session *session;
    GRand *random;
    struct window window;
    uint32_t stacks[2 * NAMES]; /* pairs that print alike */
    struct model_ledger ledgers[2 * MAX_IMAGES];
    unsigned images;
    uint64_t serial, unmatched, missed, total_peaks[2];
};

static unsigned below(struct model *model, unsigned limit)
{
    return g_rand_int_range(model->random, 0, (gint32)limit);
}

static bool in_window(const struct model *model)
{
    return model->session->time >= model->window.from;
}

static bool is_exact(const struct slot *slot)
{
    return slot->serial && slot->counted && !slot->weight;
}

/* Of one name, or of all if that is NAMES. */
static struct amount live(const struct model_ledger *ledger, unsigned name)
{
    struct amount sum = {0};
    for (unsigned i = 0; i < SLOTS; i++) {
        const struct slot *slot = &ledger->slots[i];
        if (is_exact(slot) && (name == NAMES || slot->name == name))
            amount_add(&sum, (struct amount){!i || slot[-1].serial != slot->serial, slot->bytes});
    }
    return sum;
}

static uint64_t total_live(const struct model *model, bool mapping, bool running_only)
{
    bool seen[OBJECTS][2 * SLOTS] = {0};
    uint64_t bytes = 0;
    for (unsigned id = mapping; id < 2 * model->images; id += 2) {
        for (unsigned i = 0; i < SLOTS && (model->ledgers[id].running || !running_only); i++) {
            const struct slot *slot = &model->ledgers[id].slots[i];
            if (!is_exact(slot) || (slot->object && seen[slot->object][slot->object_page]))
                continue;
            seen[slot->object][slot->object_page] = true;
            bytes += slot->bytes;
        }
    }
    return bytes;
}

static void note_peaks(struct model *model, struct model_ledger *ledger)
{
    uint64_t total = total_live(model, ledger->mapping, true), own = live(ledger, NAMES).bytes;
    model->total_peaks[ledger->mapping] = MAX(model->total_peaks[ledger->mapping], total);
    if (own <= ledger->figures.peak_bytes)
        return;
    ledger->figures.peak_bytes = own;
    for (unsigned name = 0; name < NAMES; name++)
        ledger->at_peak[name] = live(ledger, name);
}

static void start_image(struct model *model, enum image_origin origin)
{
    uint32_t image = made_up_image(model->session, 100 + model->images, origin);
    for (unsigned mapping = 0; mapping < 2; mapping++)
        model->ledgers[2 * model->images + mapping] = (struct model_ledger){
            .id = made_up_ledger(model->session, image, mapping ? LAYER_MAPPING : LAYER_HEAP),
            .mapping = mapping,
            .running = true,
        };
    model->images++;
}

static void end_image(struct model *model, unsigned image, bool by_exec)
{
    made_up_end_image(model->session, image + 1, by_exec ? IMAGE_REPLACED : IMAGE_EXITED);
    for (unsigned id = 2 * image; id < 2 * image + 2; id++) {
        model->ledgers[id].running = false;
        if (by_exec)
            memset(model->ledgers[id].slots, 0, sizeof model->ledgers[id].slots);
    }
    if (by_exec)
        start_image(model, IMAGE_EXECUTED);
}

static void allocate(struct model *model, struct model_ledger *ledger, unsigned first)
{
    unsigned pages = ledger->mapping ? 1 + below(model, MIN(6, SLOTS - first)) : 1;
    unsigned stack = below(model, 2 * NAMES);
    struct slot slot = {.serial = ++model->serial, .name = stack / 2, .counted = in_window(model)};
    slot.thread = below(model, THREADS);
    slot.bytes = ledger->mapping ? PAGE_BYTES : below(model, 5) * UINT64_C(1000);
    slot.size = slot.bytes * pages;
    slot.weight = !ledger->mapping && slot.bytes && !below(model, 5) ? 50000 : 0;
    slot.object = ledger->mapping ? below(model, OBJECTS) : 0;
    slot.object_page = below(model, 8);
    made_up_allocate(model->session,
                     (struct allocation_record){ledger->id, slot.thread, model->stacks[stack],
                                                slot.weight ? BLOCK_SAMPLED : 0, first * PAGE_BYTES,
                                                slot.size, 5, slot.weight, 0, slot.object,
                                                slot.object_page * PAGE_BYTES, false});
    uint64_t replaced = 0;
    for (unsigned i = first; i < first + pages; i++, slot.object_page++) {
        const struct slot *old = &ledger->slots[i];
        model->missed += old->serial && old->counted && old->serial != replaced;
        replaced = old->serial;
        ledger->slots[i] = slot;
    }
    if (!is_exact(&slot))
        return;
    amount_add(&ledger->figures.allocated, (struct amount){1, slot.size});
    amount_add(&ledger->allocated[slot.name], (struct amount){1, slot.size});
    ledger->figures.allocation_time += 5;
    ledger->newest[slot.thread] = slot.serial;
    note_peaks(model, ledger);
}

static void release(struct model *model, struct model_ledger *ledger, unsigned first)
{
    struct slot slot = ledger->slots[first];
    unsigned pages = 1;
    while (slot.serial && first + pages < SLOTS &&
           ledger->slots[first + pages].serial == slot.serial && below(model, 4))
        pages++;
    struct release_record record = {ledger->id, below(model, THREADS), first * PAGE_BYTES,
                                    ledger->mapping ? pages * PAGE_BYTES : 0, 0};
    made_up_feed(model->session, (struct record){RECORD_RELEASE, .release = record});
    memset(&ledger->slots[first], 0, pages * sizeof slot);
    model->unmatched += !slot.serial && in_window(model);
    ledger->figures.releases += is_exact(&slot);
    if (is_exact(&slot) && ledger->newest[slot.thread] == slot.serial &&
        pages * slot.bytes == slot.size)
        amount_add(&ledger->temporary[slot.name], (struct amount){1, slot.size});
}

static void step(struct model *model)
{
    unsigned id = below(model, 2 * model->images), slot = below(model, SLOTS);
    struct model_ledger *ledger = &model->ledgers[id];
    unsigned choice = below(model, 100);
    bool room = model->images < MAX_IMAGES;
    if (choice < 2 && room)
        start_image(model, IMAGE_FORKED);
    else if (!ledger->running)
        return;
    else if (choice == 2)
        end_image(model, id / 2, room && below(model, 2));
    else if ((ledger->slots[slot].serial != 0) == (choice < 90))
        release(model, ledger, slot);
    else
        allocate(model, ledger, slot);
}

static void play(struct model *model)
{
    for (unsigned i = 0; i < 2 * NAMES; i++) {
        g_autofree char *text = g_strdup_printf("f%u <- main", i / 2);
        model->stacks[i] = made_up_stack(model->session, text, STACK_WHOLE);
    }
    start_image(model, IMAGE_LAUNCHED);
    for (unsigned i = 0; i < STEPS; i++) {
        model->session->time += below(model, 3) * NS_PER_MS;
        if (model->session->time > model->window.to)
            break;
        step(model);
    }
    /* Nothing after the window may show. */
    for (unsigned id = 0; model->session->time > model->window.to && id < 2 * model->images; id++) {
        made_up_allocate(model->session,
                         (struct allocation_record){id + 1, .stack = STACK_WHOLE, .size = MIB});
        made_up_release(model->session, id + 1, PAGE_BYTES);
        if (id % 2 && model->ledgers[id].running)
            made_up_end_image(model->session, id / 2 + 1, IMAGE_REPLACED);
    }
}

static bool is_of(const struct table *table, size_t row, const struct model_ledger *ledger)
{
    return table_number(table, row, "PID") == 100 + (ledger->id - 1) / 2 &&
           !strcmp(table_text(table, row, "LAYER"), ledger->mapping ? "mapping" : "heap");
}

static void check_section(struct model *model, const char *title, const struct model_ledger *ledger,
                          const struct amount expected[NAMES])
{
    const struct table *table = made_up_table(model->session, title);
    struct amount found[NAMES] = {0};
    uint64_t previous = UINT64_MAX;
    for (size_t row = 0; row < table_rows(table); row++) {
        if (!is_of(table, row, ledger))
            continue;
        struct amount *amount = &found[table_text(table, row, "FUNCTION")[1] - '0'];
        ck_assert_uint_eq(amount->count, 0);
        *amount =
            (struct amount){table_number(table, row, "COUNT"), table_number(table, row, "BYTES")};
        ck_assert_uint_le(amount->bytes, previous);
        previous = amount->bytes;
    }
    ck_assert_msg(!memcmp(found, expected, sizeof found), "%s of ledger %u", title, ledger->id);
}

static void check_timeline(struct model *model, const struct model_ledger *ledger)
{
    const struct table *table = made_up_table(model->session, "TIMELINE");
    uint64_t most = 0, rows = 0;
    for (size_t row = 0; row < table_rows(table); row++) {
        if (!is_of(table, row, ledger))
            continue;
        rows++;
        most = MAX(most, table_number(table, row, "MOST BYTES"));
        ck_assert_uint_le(table_number(table, row, "LEAST BYTES"),
                          table_number(table, row, "MOST BYTES"));
    }
    ck_assert_uint_le(rows, 100);
    ck_assert_uint_eq(most, ledger->figures.peak_bytes);
}

static void check_ledger(struct model *model, struct model_ledger *ledger)
{
    ledger->figures.live = live(ledger, NAMES);
    ck_assert_mem_eq(&replay_ledger(model->session->replay, ledger->id)->figures, &ledger->figures,
                     sizeof ledger->figures);
    struct amount left[NAMES];
    for (unsigned name = 0; name < NAMES; name++)
        left[name] = live(ledger, name);
    check_section(model, "TOP ALLOCATORS", ledger, ledger->allocated);
    check_section(model, "AT PEAK", ledger, ledger->at_peak);
    check_section(model, "LIVE AT END", ledger, left);
    check_section(model, "TEMPORARY ALLOCATIONS", ledger, ledger->temporary);
    check_timeline(model, ledger);
}

static void check_totals(struct model *model)
{
    const struct table *details = made_up_table(model->session, "PROFILE DETAILS");
    ck_assert_uint_eq(table_number(details, 0, "Unmatched Releases"), model->unmatched);
    ck_assert_uint_eq(table_number(details, 0, "Missed Releases"), model->missed);

    const struct table *summary = made_up_table(model->session, "MEMORY SUMMARY");
    size_t ledgers = (size_t)2 * model->images;
    ck_assert_uint_eq(table_rows(summary), ledgers + (model->images > 1 ? 2 : 0));
    for (size_t row = ledgers; row < table_rows(summary); row++) {
        bool mapping = row > ledgers;
        ck_assert_str_eq(table_text(summary, row, "PID"), "all");
        ck_assert_uint_eq(table_number(summary, row, "PEAK BYTES"), model->total_peaks[mapping]);
        ck_assert_uint_eq(table_number(summary, row, "LIVE BYTES"),
                          total_live(model, mapping, false));
    }
}

START_TEST(replay_agrees_with_the_model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    struct window window = {_i % 2 ? 60 * NS_PER_MS : 0, _i % 3 ? UINT64_MAX : 250 * NS_PER_MS};
    OWNED(made_up_session) *session = made_up_new(window);
    struct model model = {.session = session, .random = random, .window = window};
    play(&model);
    check_totals(&model);
    for (unsigned id = 0; id < 2 * model.images; id++)
        check_ledger(&model, &model.ledgers[id]);

    g_autofree char *summary = made_up_summary(session);
    g_auto(GStrv) lines = g_strsplit(summary, "\n", -1);
    ck_assert_uint_le(g_strv_length(lines), 30);
    for (char **line = lines; *line; line++)
        ck_assert_uint_le(strlen(*line), 100);
}
END_TEST

START_TEST(the_cutoff_keeps_the_largest_rows_of_each_ledger)
{
    OWNED(made_up_session) *session = made_up_new(WHOLE_SESSION);
    session->options.cutoff = 2;
    for (uint32_t ledger = 1; ledger <= 2; ledger++) {
        made_up_ledger(session, made_up_image(session, ledger, IMAGE_FORKED), LAYER_HEAP);
        for (uint64_t i = 0; i < 500; i++) {
            g_autofree char *name = g_strdup_printf("f%u", (unsigned)i);
            uint32_t stack = made_up_stack(session, name, STACK_WHOLE);
            made_up_allocate(session,
                             (struct allocation_record){ledger, .stack = stack, .address = i,
                                                        .size = i * 7 % 500});
        }
    }
    const struct table *table = made_up_table(session, "TOP ALLOCATORS");
    ck_assert_uint_eq(table_rows(table), 4);
    for (size_t row = 0; row < 4; row++)
        ck_assert_uint_eq(table_number(table, row, "BYTES"), 499 - row % 2);
}
END_TEST

START_TEST(an_exec_is_a_new_process_only_after_a_vfork)
{
    OWNED(made_up_session) *session = made_up_new(WHOLE_SESSION);
    made_up_image(session, 1, IMAGE_LAUNCHED);
    made_up_image(session, 1 + _i, IMAGE_EXECUTED);
    ck_assert_uint_eq(table_number(made_up_table(session, "PROFILE DETAILS"), 0, "Processes"),
                      1 + _i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_exec_is_a_new_process_only_after_a_vfork, 0, 2);
    tcase_add_loop_test(tests, replay_agrees_with_the_model, 0, SEEDS);
    tcase_add_test(tests, the_cutoff_keeps_the_largest_rows_of_each_ledger);
}
