#include "collect/engine/ptrace/python_hooks.h"

#include "binary/eh_frame.h"
#include "process/code_areas.h"

_Static_assert(2 * PYTHON_DOMAINS * PYTHON_FUNCTIONS == MAX_REDIRECTS,
               "a redirect for each pointer");

/* Its index, or -1. */
static int find_hook(const struct hook_plan *plan, uint64_t address)
{
    for (guint i = 0; i < plan->hooks->len; i++)
        if (g_array_index(plan->hooks, struct hook, i).site->address == address)
            return (int)i;
    return -1;
}

static bool add_hook(struct hook_plan *plan, const struct module *module,
                     const struct probe_table *table, struct probe_site *site,
                     enum python_function function)
{
    const char *name = PYTHON_HEAP_PROBES.probes[function].symbol;
    const GPtrArray *rows = g_hash_table_lookup(table->by_symbol, name);
    if (!rows)
        return false;
    const struct probe *probe = rows->pdata[0];
    struct cfi_fde fde;
    if (cfi_find_fde(&eh_frame_of(module->file)->source, site->address, &fde))
        site->size = fde.end - site->address;
    site->symbol = name;
    site->row = probe - table->probes;

    g_autoptr(GError) error = NULL;
    struct hook hook = {site, probe, prologue_new(module->file, site->address, site->size, &error),
                        QUICK_PYTHON_MALLOC + function};
    if (!hook.prologue) {
        struct refusal refusal = {site, g_strdup(error->message)};
        g_array_append_val(plan->refusals, refusal);
        return false;
    }
    g_array_append_val(plan->hooks, hook);
    return true;
}

void python_hooks_plan(struct hook_plan *plan, const struct module *module,
                       const struct probe_table *table)
{
    if (!module->python || !python_allocator_find(module->file, plan->python_domains))
        return;
    guint others = plan->hooks->len;
    for (int i = 0; i < PYTHON_DOMAINS * PYTHON_FUNCTIONS; i++) {
        enum python_function function = i % PYTHON_FUNCTIONS;
        struct probe_site *site = &plan->python_sites[i];
        site->address = plan->python_domains[i / PYTHON_FUNCTIONS].functions[function];
        /* The other domain's, one of the user's probes, or a function of mimalloc's. */
        if (find_hook(plan, site->address) >= 0)
            continue;
        if (!add_hook(plan, module, table, site, function)) {
            g_array_set_size(plan->hooks, others);
            return;
        }
    }
    plan->has_python_hooks = plan->is_needed = true;
}

struct redirects python_hooks_redirects(const struct hook_plan *plan,
                                        const struct trampoline *codes, uint64_t bias)
{
    struct redirects redirects = {0};
    for (int table = 0; table < 2 * PYTHON_DOMAINS; table++) {
        const struct python_domain *domain = &plan->python_domains[table / 2];
        uint64_t pointers = table % 2 ? domain->debug_pointers : domain->pointers;
        for (uint64_t i = 0; pointers && i < PYTHON_FUNCTIONS; i++) {
            uint64_t function = domain->functions[i];
            redirects.of[redirects.count++] =
                (struct redirect){(uint64_t *)(pointers + bias) + i, function + bias,
                                  codes[find_hook(plan, function)].entry ?: function + bias};
        }
    }
    return redirects;
}

/* 0 if it is not mapped, as when the library is gone. */
static uint64_t read_word(int memory_fd, uint64_t address)
{
    uint64_t word;
    return pread(memory_fd, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

/* `areas` is NULL to undo. */
static void swap_pointers(const struct redirects *redirects, int memory_fd, const GArray *areas)
{
    for (uint64_t i = 0; i < redirects->count; i++) {
        const struct redirect *redirect = &redirects->of[i];
        uint64_t from = areas ? redirect->function : redirect->hook,
                 to = areas ? redirect->hook : redirect->function;
        /* A table begins with a context. tracemalloc's is the table that it has saved. */
        uint64_t offset = (1 + i % PYTHON_FUNCTIONS) * 8,
                 table = (uint64_t)redirect->pointer - offset;
        const uint64_t tables[] = {table, read_word(memory_fd, table)};
        for (size_t j = 0; j < G_N_ELEMENTS(tables) && tables[j]; j++) {
            uint64_t value = read_word(memory_fd, tables[j] + offset);
            if (value != to && (value == from || (areas && !j && code_areas_hold(areas, value))) &&
                pwrite(memory_fd, &to, sizeof to, (off_t)(tables[j] + offset)) != sizeof to)
                return;
        }
    }
}

void redirects_apply(const struct redirects *redirects, int memory_fd, const GArray *areas)
{
    swap_pointers(redirects, memory_fd, areas);
}

void redirects_undo(const struct redirects *redirects, int memory_fd)
{
    swap_pointers(redirects, memory_fd, NULL);
}
