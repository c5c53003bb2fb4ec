#include "replay/call_stacks.h"

#include <inttypes.h>
#include <string.h>

#include "base/address_map.h"
#include "replay/code_origin.h"
#include "replay/entry_points.h"
#include "replay/runtime_blocks.h"
#include "replay/wrappers.h"

/* A stripped library's wrapper reaches malloc through at most this many static functions. */
#define MAX_WRAPPER_HELPERS 3
#define NO_CHOICE 1
#define FIRST_CHOICE 2

static const char *const ROOT_MARKS[STACK_FIRST_ID] = {
    [STACK_NONE] = "[no stack]",
    [STACK_BROKEN] = "[unwinding failed]",
    [STACK_TOO_DEEP] = "[depth limit]",
};

/* How much a frame says of who wanted the memory. FUNCTION is the innermost of the highest rank. */
enum rank {
    RANK_UNJUDGED,
    RANK_WRAPPER,
    RANK_STANDARD, /* a language's runtime or standard library */
    RANK_OTHER,    /* another library, or code with no source line */
    RANK_OWN,
    RANK_NAMED, /* only of a module: one that --own-code names, which needs no source lines */
    RANK_PYTHON_LIBRARY,
    RANK_PYTHON_GENERATED,
    RANK_PYTHON_ENTRY, /* below the user's files, as it may only launch them, like pytest */
    RANK_PYTHON_OWN,
};

enum answer {
    UNASKED,
    YES,
    NO,
};

struct name {
    const char *text;
    bool is_address;
    uint8_t rank; /* the highest that a native frame of this name can have */
    uint8_t is_operator_new, starts_python; /* enum answer */
};

/* What one function of a frame prints as. A frame has one for each function inlined there. */
struct step {
    uint32_t name, module, line;
    uint32_t place; /* the same for equal module, file and line; 0 until needed */
    const char *file;
    bool is_python;
    uint8_t rank;
    uint8_t is_loading;  /* enum answer */
    uint8_t is_plumbing; /* enum answer: whether it is a wrapper in the accelerators' layers */
};

/* Walks a stack outward, step by step. */
struct stack_position {
    uint32_t stack;
    uint32_t step; /* within the innermost frame of `stack` */
};

/* Most paths go on in one way only. */
struct path {
    uint32_t first_name, first_extension;
};

struct call_stacks {
    const struct replay *replay;
    const struct catalog *catalog;
    const struct frame_rules *rules;
    struct entry_points *entry_points;
    GStringChunk *strings;
    GArray *names, *steps;
    GHashTable *name_ids, *place_ids;
    GHashTable *file_ranks;
    uint8_t *module_ranks; /* as in struct name */
    uint32_t *first_steps; /* by frame, and one past the last */
    /* A path is a sequence of names from a root inward: equal ones have one id. */
    GArray *paths;
    struct address_map *path_ids; /* by path and name, for all but a path's first extension */
    uint32_t *stack_paths, last_path;
    /* By stack, for the host's layers and the accelerators': see chosen_step(). 0 until needed. */
    uint32_t *choices[2];
    GArray *unchosen;                    /* scratch space */
    uint8_t *loading;                    /* enum answer, by site */
    uint32_t *leaders;                   /* by site; 0 until needed */
    struct address_map **ledger_leaders; /* by ledger: from path and place to a site */
    guint ledger_count;
};

static uint32_t intern_name(struct call_stacks *stacks, const char *text, bool is_address)
{
    void *id;
    if (g_hash_table_lookup_extended(stacks->name_ids, text, NULL, &id))
        return GPOINTER_TO_UINT(id);
    g_hash_table_insert(stacks->name_ids, (char *)text, GUINT_TO_POINTER(stacks->names->len));
    g_array_append_vals(stacks->names, &(struct name){text, .is_address = is_address}, 1);
    return stacks->names->len - 1;
}

static uint32_t address_name(struct call_stacks *stacks, const struct frame *frame)
{
    const char *module = catalog_module(stacks->catalog, frame->module)->name;
    g_autofree char *text =
        g_strdup_printf("%s%s0x%" PRIx64, module, *module ? "+" : "", frame->address);
    return intern_name(stacks, g_string_chunk_insert_const(stacks->strings, text), true);
}

static void add_steps(struct call_stacks *stacks, const struct frame *frame)
{
    static const struct source_location unknown = {"", "", 0};
    for (uint32_t i = 0; i < MAX(frame->location_count, 1); i++) {
        const struct source_location *location =
            frame->location_count ? catalog_location(stacks->catalog, frame->first_location + i)
                                  : &unknown;
        struct step step = {
            .name = *location->function ? intern_name(stacks, location->function, false)
                                        : address_name(stacks, frame),
            .module = frame->module,
            .line = location->line,
            .file = location->file,
            .is_python = frame->kind == FRAME_PYTHON,
        };
        g_array_append_val(stacks->steps, step);
    }
}

static uint32_t step_count(const struct call_stacks *stacks, uint32_t stack)
{
    uint32_t frame = catalog_stack(stacks->catalog, stack)->frame;
    return stacks->first_steps[frame + 1] - stacks->first_steps[frame];
}

/* NULL at the outer end. */
static struct step *step_at(const struct call_stacks *stacks, struct stack_position at)
{
    if (at.stack < STACK_FIRST_ID)
        return NULL;
    uint32_t frame = catalog_stack(stacks->catalog, at.stack)->frame;
    return &g_array_index(stacks->steps, struct step, stacks->first_steps[frame] + at.step);
}

static struct stack_position outward(const struct call_stacks *stacks, struct stack_position at)
{
    if (at.step + 1 < step_count(stacks, at.stack))
        return (struct stack_position){at.stack, at.step + 1};
    return (struct stack_position){catalog_stack(stacks->catalog, at.stack)->caller, 0};
}

static struct name *name_of(const struct call_stacks *stacks, const struct step *step)
{
    return &g_array_index(stacks->names, struct name, step->name);
}

static bool ask_once(uint8_t *answer, bool (*test)(const char *), const char *text)
{
    if (!*answer)
        *answer = test(text) ? YES : NO;
    return *answer == YES;
}

static bool step_is_operator_new(const struct call_stacks *stacks, const struct step *step)
{
    struct name *name = name_of(stacks, step);
    return ask_once(&name->is_operator_new, is_global_operator_new, name->text);
}

static bool step_starts_python(const struct call_stacks *stacks, const struct step *step)
{
    struct name *name = name_of(stacks, step);
    return ask_once(&name->starts_python, starts_python, name->text);
}

static uint32_t extend_path(struct call_stacks *stacks, uint32_t id, uint32_t name)
{
    struct path *path = SLOT(stacks->paths, struct path, id);
    if (!path->first_extension)
        *path = (struct path){name, ++stacks->last_path};
    if (path->first_name == name)
        return path->first_extension;
    bool added;
    uint32_t *extension = address_map_insert(stacks->path_ids, (uint64_t)id << 32 | name, &added);
    if (added)
        *extension = ++stacks->last_path;
    return *extension;
}

/* The caller's path must be known. */
static uint32_t path_at(struct call_stacks *stacks, struct stack_position at)
{
    uint32_t path = stacks->stack_paths[catalog_stack(stacks->catalog, at.stack)->caller];
    for (uint32_t i = step_count(stacks, at.stack); i-- > at.step;)
        path =
            extend_path(stacks, path, step_at(stacks, (struct stack_position){at.stack, i})->name);
    return path;
}

struct call_stacks *call_stacks_new(const struct replay *replay, const struct frame_rules *rules)
{
    const struct catalog *catalog = &replay->catalog;
    struct call_stacks *stacks = g_new(struct call_stacks, 1);
    *stacks = (struct call_stacks){
        .replay = replay,
        .catalog = catalog,
        .rules = rules,
        .entry_points = entry_points_find(catalog),
        .strings = g_string_chunk_new(1 << 16),
        .names = SLOTS_NEW(struct name),
        .steps = SLOTS_NEW(struct step),
        .name_ids = g_hash_table_new(NULL, NULL),
        .place_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .file_ranks = g_hash_table_new(NULL, NULL),
        .module_ranks = g_new0(uint8_t, catalog->modules->len),
        .first_steps = g_new0(uint32_t, catalog->frames->len + 1),
        .paths = slots_reaching(SLOTS_NEW(struct path), catalog->stacks->len),
        .last_path = STACK_FIRST_ID,
        .path_ids = address_map_new(sizeof(uint32_t)),
        .stack_paths = g_new0(uint32_t, catalog->stacks->len),
        .choices = {g_new0(uint32_t, catalog->stacks->len), g_new0(uint32_t, catalog->stacks->len)},
        .unchosen = SLOTS_NEW(uint32_t),
        .loading = g_new0(uint8_t, replay->sites->len),
        .leaders = g_new0(uint32_t, replay->sites->len),
        .ledger_leaders = g_new0(struct address_map *, replay->ledgers->len),
        .ledger_count = replay->ledgers->len,
    };
    for (guint id = 0; id < catalog->frames->len; id++) {
        add_steps(stacks, catalog_frame(catalog, id));
        stacks->first_steps[id + 1] = stacks->steps->len;
    }
    for (guint id = 0; id < catalog->stacks->len; id++)
        stacks->stack_paths[id] =
            id < STACK_FIRST_ID ? id + 1 : path_at(stacks, (struct stack_position){id, 0});
    return stacks;
}

void call_stacks_free(struct call_stacks *stacks)
{
    entry_points_free(stacks->entry_points);
    g_string_chunk_free(stacks->strings);
    g_array_unref(stacks->names);
    g_array_unref(stacks->steps);
    g_hash_table_unref(stacks->name_ids);
    g_hash_table_unref(stacks->place_ids);
    g_hash_table_unref(stacks->file_ranks);
    g_free(stacks->module_ranks);
    g_array_unref(stacks->paths);
    address_map_free(stacks->path_ids);
    g_free(stacks->first_steps);
    g_free(stacks->stack_paths);
    g_free(stacks->choices[0]);
    g_free(stacks->choices[1]);
    g_array_unref(stacks->unchosen);
    g_free(stacks->loading);
    g_free(stacks->leaders);
    for (guint id = 1; id < stacks->ledger_count; id++)
        g_clear_pointer(&stacks->ledger_leaders[id], address_map_free);
    g_free(stacks->ledger_leaders);
    g_free(stacks);
}

static enum rank rank_by_name(const struct call_stacks *stacks, const struct step *step)
{
    struct name *name = name_of(stacks, step);
    if (is_mistaken_for_rust(name->text, step->file))
        return frame_rules_skip(stacks->rules, name->text) ? RANK_WRAPPER : RANK_OWN;
    if (!name->rank)
        name->rank = frame_rules_skip(stacks->rules, name->text) ? RANK_WRAPPER
                     : name->is_address                          ? RANK_OWN
                     : is_wrapper(name->text)                    ? RANK_WRAPPER
                     : is_standard_function(name->text)          ? RANK_STANDARD
                                                                 : RANK_OWN;
    return name->rank;
}

static enum rank rank_by_module(const struct call_stacks *stacks, const struct step *step)
{
    const struct catalog_module *module = catalog_module(stacks->catalog, step->module);
    uint8_t *rank = &stacks->module_ranks[step->module];
    if (!*rank)
        *rank = frame_rules_own(stacks->rules, module->path) ? RANK_NAMED
                : module_is_runtime(module)                  ? RANK_STANDARD
                : is_system_library(module->path)            ? RANK_OTHER
                                                             : RANK_OWN;
    /* A nameless part of the C or C++ library tells less than the function that leads to it. */
    return *rank == RANK_STANDARD && name_of(stacks, step)->is_address ? RANK_WRAPPER : *rank;
}

static enum rank rank_python_file(const struct call_stacks *stacks, const char *file)
{
    if (frame_rules_own(stacks->rules, file))
        return RANK_PYTHON_OWN;
    switch (python_file_origin(file)) {
    case ORIGIN_OWN:
        return entry_points_has_script(stacks->entry_points, file) ? RANK_PYTHON_GENERATED
                                                                   : RANK_PYTHON_OWN;
    case ORIGIN_GENERATED:
        return RANK_PYTHON_GENERATED;
    default:
        return entry_points_has_file(stacks->entry_points, file) ? RANK_PYTHON_ENTRY
                                                                 : RANK_PYTHON_LIBRARY;
    }
}

static enum rank rank_source_file(const struct call_stacks *stacks, const char *file)
{
    enum code_origin origin =
        frame_rules_own(stacks->rules, file) ? ORIGIN_OWN : source_file_origin(file);
    return origin == ORIGIN_OWN ? RANK_OWN : origin == ORIGIN_STANDARD ? RANK_STANDARD : RANK_OTHER;
}

static enum rank rank_by_file(const struct call_stacks *stacks, const struct step *step)
{
    if (!*step->file)
        return step->is_python ? RANK_PYTHON_LIBRARY : RANK_OTHER;
    void *key = (char *)step->file;
    enum rank rank = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->file_ranks, key));
    if (!rank) {
        rank = (step->is_python ? rank_python_file : rank_source_file)(stacks, step->file);
        g_hash_table_insert(stacks->file_ranks, key, GUINT_TO_POINTER(rank));
    }
    return rank;
}

static enum rank judge(const struct call_stacks *stacks, const struct step *step)
{
    enum rank file = rank_by_file(stacks, step);
    if (step->is_python)
        return frame_rules_skip(stacks->rules, name_of(stacks, step)->text) ? RANK_WRAPPER : file;
    enum rank name = rank_by_name(stacks, step), module = rank_by_module(stacks, step);
    if (module == RANK_NAMED || (!step->module && is_own_java_method(name_of(stacks, step)->text)))
        return file == RANK_STANDARD ? MIN(name, file) : name;
    return MIN(MIN(name, module), file);
}

static enum rank rank_of(const struct call_stacks *stacks, struct step *step)
{
    if (!step->rank)
        step->rank = judge(stacks, step);
    return step->rank;
}

static bool is_plumbing(const struct call_stacks *stacks, struct step *step)
{
    if (!step->is_plumbing) {
        const struct name *name = name_of(stacks, step);
        const char *module = catalog_module(stacks->catalog, step->module)->name;
        step->is_plumbing =
            is_accelerator_wrapper(name->is_address ? NULL : name->text, module) ? YES : NO;
    }
    return step->is_plumbing == YES;
}

static bool only_passes_on(const struct call_stacks *stacks, enum layer layer,
                           struct stack_position at)
{
    uint32_t module = step_at(stacks, at)->module;
    for (int helpers = 0; helpers <= MAX_WRAPPER_HELPERS; helpers++, at = outward(stacks, at)) {
        struct step *step = step_at(stacks, at);
        if (!step || step->module != module || step->is_python)
            return false;
        if (rank_of(stacks, step) == RANK_WRAPPER ||
            (layer >= LAYER_POOL && is_plumbing(stacks, step)))
            return true;
        if (!name_of(stacks, step)->is_address)
            return false;
    }
    return false;
}

/* `new` is the allocator even when only the malloc under it was hooked. */
static struct stack_position innermost(const struct call_stacks *stacks, enum layer layer,
                                       uint32_t stack)
{
    struct stack_position at = {stack, 0};
    if (layer != LAYER_HEAP)
        return at;
    for (const struct step *step;
         (step = step_at(stacks, at)) && step_is_operator_new(stacks, step);)
        at = outward(stacks, at);
    return at;
}

/* A choice is the number of a step plus FIRST_CHOICE, or NO_CHOICE where all are wrappers. */
static struct step *chosen_step(const struct call_stacks *stacks, uint32_t choice)
{
    return &g_array_index(stacks->steps, struct step, choice - FIRST_CHOICE);
}

static enum rank choice_rank(const struct call_stacks *stacks, uint32_t choice)
{
    return choice == NO_CHOICE ? RANK_WRAPPER : chosen_step(stacks, choice)->rank;
}

static uint32_t better_choice(const struct call_stacks *stacks, uint32_t inner, uint32_t outer)
{
    return choice_rank(stacks, outer) > choice_rank(stacks, inner) ? outer : inner;
}

/* Among the steps from `at` to the end of its frame. */
static uint32_t choose_in_frame(const struct call_stacks *stacks, enum layer layer,
                                struct stack_position at)
{
    uint32_t choice = NO_CHOICE;
    for (uint32_t count = step_count(stacks, at.stack); at.step < count; at.step++) {
        struct step *step = step_at(stacks, at);
        if (rank_of(stacks, step) > choice_rank(stacks, choice) &&
            !only_passes_on(stacks, layer, at))
            choice = step - (struct step *)stacks->steps->data + FIRST_CHOICE;
    }
    return choice;
}

/* Among all steps of a stack. Stacks share their callers, so the choice of each is kept. */
static uint32_t choice_of(const struct call_stacks *stacks, enum layer layer, uint32_t stack)
{
    uint32_t *choices = stacks->choices[layer >= LAYER_POOL];
    enum rank top = stacks->catalog->has_python ? RANK_PYTHON_OWN : RANK_OWN;
    guint count = 0;
    for (; stack >= STACK_FIRST_ID && !choices[stack];
         stack = catalog_stack(stacks->catalog, stack)->caller) {
        choices[stack] = choose_in_frame(stacks, layer, (struct stack_position){stack, 0});
        if (choice_rank(stacks, choices[stack]) >= top)
            break;
        *SLOT(stacks->unchosen, uint32_t, count) = stack;
        count++;
    }
    uint32_t choice = choices[stack] ?: NO_CHOICE;
    while (count > 0) {
        stack = g_array_index(stacks->unchosen, uint32_t, --count);
        choice = choices[stack] = better_choice(stacks, choices[stack], choice);
    }
    return choice;
}

/* NULL if there are no frames. */
static struct step *responsible_step(const struct call_stacks *stacks, enum layer layer,
                                     struct stack_position at)
{
    uint32_t caller = catalog_stack(stacks->catalog, at.stack)->caller;
    uint32_t choice = at.step ? better_choice(stacks, choose_in_frame(stacks, layer, at),
                                              choice_of(stacks, layer, caller))
                              : choice_of(stacks, layer, at.stack);
    return choice == NO_CHOICE ? step_at(stacks, at) : chosen_step(stacks, choice);
}

static uint32_t place_of(struct call_stacks *stacks, struct step *step)
{
    if (step->place)
        return step->place;
    char *key = g_strdup_printf("%s/%s:%u", catalog_module(stacks->catalog, step->module)->name,
                                step->file, *step->file ? step->line : 0);
    step->place = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->place_ids, key));
    if (!step->place)
        step->place = g_hash_table_size(stacks->place_ids) + 1;
    g_hash_table_insert(stacks->place_ids, key, GUINT_TO_POINTER(step->place));
    return step->place;
}

static enum layer layer_of(const struct call_stacks *stacks, uint32_t site)
{
    return replay_ledger(stacks->replay, replay_site(stacks->replay, site)->ledger)->layer;
}

uint32_t call_stacks_leader(struct call_stacks *stacks, uint32_t site)
{
    if (stacks->leaders[site])
        return stacks->leaders[site];
    enum layer layer = layer_of(stacks, site);
    struct stack_position start =
        innermost(stacks, layer, replay_site(stacks->replay, site)->stack);
    struct step *step = responsible_step(stacks, layer, start);
    uint64_t path = start.step ? path_at(stacks, start) : stacks->stack_paths[start.stack];

    struct address_map **known = &stacks->ledger_leaders[replay_site(stacks->replay, site)->ledger];
    if (!*known)
        *known = address_map_new(sizeof site);
    bool added;
    uint32_t *leader =
        address_map_insert(*known, path << 32 | (step ? place_of(stacks, step) : 0), &added);
    if (added)
        *leader = site;
    return stacks->leaders[site] = *leader;
}

uint64_t call_stacks_line(struct call_stacks *stacks, uint32_t site)
{
    return call_stacks_line_in(stacks, layer_of(stacks, site),
                               replay_site(stacks->replay, site)->stack);
}

uint64_t call_stacks_line_in(struct call_stacks *stacks, enum layer layer, uint32_t stack)
{
    struct step *step = responsible_step(stacks, layer, innermost(stacks, layer, stack));
    if (!step)
        return 0;
    return (uint64_t)(*step->file && step->line ? 0 : step->name + 1) << 32 |
           place_of(stacks, step);
}

static bool loads_code(const struct call_stacks *stacks, struct stack_position at)
{
    struct step *step = step_at(stacks, at);
    if (step->is_python)
        return ask_once(&step->is_loading, is_import_machinery, step->file);
    /* The loader begins the stack only until it enters the program. */
    return ask_once(&step->is_loading, is_loading_function, name_of(stacks, step)->text) ||
           (outward(stacks, at).stack == STACK_WHOLE &&
            is_dynamic_loader(catalog_module(stacks->catalog, step->module)->name));
}

bool call_stacks_is_loading(struct call_stacks *stacks, uint32_t site)
{
    if (!stacks->loading[site])
        stacks->loading[site] = call_stacks_is_loading_in(stacks, layer_of(stacks, site),
                                                          replay_site(stacks->replay, site)->stack)
                                    ? YES
                                    : NO;
    return stacks->loading[site] == YES;
}

bool call_stacks_is_loading_in(struct call_stacks *stacks, enum layer layer, uint32_t stack)
{
    struct stack_position at = innermost(stacks, layer, stack);
    struct step *responsible = responsible_step(stacks, layer, at);
    enum rank rank = responsible ? rank_of(stacks, responsible) : RANK_WRAPPER;
    bool is_own = rank == RANK_OWN || rank >= RANK_PYTHON_ENTRY, is_beyond = false;
    for (const struct step *step; (step = step_at(stacks, at)); at = outward(stacks, at)) {
        is_beyond |= is_own && step == responsible;
        /* An interpreter that has source lines is still not the user's code. */
        if (is_beyond ? !responsible->is_python && step_starts_python(stacks, step)
                      : loads_code(stacks, at))
            return true;
    }
    return false;
}

/* Without source lines, only a program that has its symbols is taken for the user's. */
static bool is_own_code(const struct call_stacks *stacks, struct step *step)
{
    const struct catalog_module *module = catalog_module(stacks->catalog, step->module);
    if (rank_by_module(stacks, step) == RANK_NAMED)
        return rank_of(stacks, step) == RANK_OWN;
    if (!step->module || is_system_file(module->path))
        return false;
    return rank_of(stacks, step) == RANK_OWN ||
           (!*step->file && !name_of(stacks, step)->is_address && !strstr(module->name, ".so"));
}

enum ownership call_stacks_ownership(struct call_stacks *stacks, enum layer layer, uint32_t stack)
{
    struct stack_position at = innermost(stacks, layer, stack);
    const struct step *responsible = responsible_step(stacks, layer, at);
    enum ownership ownership = OWNERSHIP_DIRECT;
    if (!responsible || responsible->is_python)
        return OWNERSHIP_NONE;
    for (struct step *step; (step = step_at(stacks, at)); at = outward(stacks, at)) {
        /* An interpreter that has source lines is still not the user's code. */
        if (step_starts_python(stacks, step))
            break;
        if (rank_of(stacks, step) <= RANK_STANDARD || only_passes_on(stacks, layer, at))
            continue;
        if (is_own_code(stacks, step))
            return ownership;
        ownership = OWNERSHIP_CALLER;
    }
    return OWNERSHIP_NONE;
}

static void append_frame(GString *text, const char *frame)
{
    if (text->len)
        g_string_append(text, CALL_STACK_SEPARATOR);
    g_string_append(text, frame);
}

static char *format_source(const struct step *step)
{
    if (step && *step->file && step->line)
        return g_strdup_printf("%s:%u", step->file, step->line);
    return g_strdup(step ? step->file : "");
}

void call_stacks_print(struct call_stacks *stacks, uint32_t site, struct printed_stack *printed)
{
    call_stacks_print_in(stacks, layer_of(stacks, site), replay_site(stacks->replay, site)->stack,
                         printed);
}

void call_stacks_print_in(struct call_stacks *stacks, enum layer layer, uint32_t stack,
                          struct printed_stack *printed)
{
    struct stack_position at = innermost(stacks, layer, stack);
    const struct step *responsible = responsible_step(stacks, layer, at);
    GString *text = g_string_new(NULL);
    size_t callers = 0;
    for (const struct step *step; (step = step_at(stacks, at)); at = outward(stacks, at)) {
        append_frame(text, name_of(stacks, step)->text);
        if (step == responsible && !callers)
            callers = text->len;
    }
    if (ROOT_MARKS[at.stack])
        append_frame(text, ROOT_MARKS[at.stack]);
    printed->function = responsible ? name_of(stacks, responsible)->text : ROOT_MARKS[STACK_NONE];
    printed->module = catalog_module(stacks->catalog, responsible ? responsible->module : 0)->name;
    printed->source = format_source(responsible);
    printed->callers = responsible ? callers : text->len;
    printed->text = g_string_free(text, FALSE);
}

void printed_stack_clear(struct printed_stack *printed)
{
    g_free(printed->source);
    g_free(printed->text);
}

void call_stacks_list(struct call_stacks *stacks, enum layer layer, uint32_t stack, GArray *frames)
{
    call_stacks_list_until(stacks, layer, stack, NULL, 0, frames);
}

GArray *call_stacks_frames(struct call_stacks *stacks, enum layer layer, uint32_t stack)
{
    GArray *frames = SLOTS_NEW(struct printed_frame);
    call_stacks_list(stacks, layer, stack, frames);
    return frames;
}

uint32_t call_stacks_list_until(struct call_stacks *stacks, enum layer layer, uint32_t stack,
                                const uint32_t *marks, uint32_t mark, GArray *frames)
{
    struct stack_position at = innermost(stacks, layer, stack);
    const struct step *responsible = responsible_step(stacks, layer, at);
    bool is_wrapper = true;
    g_array_set_size(frames, 0);
    for (const struct step *step; (step = step_at(stacks, at)); at = outward(stacks, at)) {
        const struct catalog *catalog = stacks->catalog;
        if (marks && !is_wrapper && !at.step && marks[at.stack] == mark)
            return at.stack;
        is_wrapper &= step != responsible;
        struct printed_frame frame = {
            .name = name_of(stacks, step)->text,
            .module = catalog_module(catalog, step->module)->name,
            .file = step->file,
            .line = step->line,
            .stack = at.step ? 0 : at.stack,
            .is_python = step->is_python,
            .is_wrapper = is_wrapper,
        };
        g_array_append_val(frames, frame);
    }
    if (ROOT_MARKS[at.stack])
        g_array_append_vals(frames,
                            &(struct printed_frame){ROOT_MARKS[at.stack], "", "", .line = 0}, 1);
    return 0;
}
