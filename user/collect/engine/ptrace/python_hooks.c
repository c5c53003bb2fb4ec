#include "collect/engine/ptrace/python_hooks.h"

#include "binary/eh_frame.h"
#include "process/code_areas.h"

_Static_assert(PYTHON_DOMAINS *PYTHON_FUNCTIONS == MAX_REDIRECTS, "a redirect for each pointer");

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
    for (int i = 0; i < MAX_REDIRECTS; i++) {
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
    for (int i = 0; i < MAX_REDIRECTS; i++) {
        const struct python_domain *domain = &plan->python_domains[i / PYTHON_FUNCTIONS];
        uint64_t index = i % PYTHON_FUNCTIONS, function = domain->functions[index];
        uint64_t entry = codes[find_hook(plan, function)].entry;
        if (domain->pointers && entry)
            redirects.of[redirects.count++] = (struct redirect){
                (uint64_t *)(domain->pointers + index * 8 + bias), function + bias, entry};
    }
    return redirects;
}

/* 0 if the library is gone. */
static uint64_t read_pointer(const struct redirect *redirect, int memory_fd)
{
    uint64_t value;
    return pread(memory_fd, &value, sizeof value, (off_t)redirect->pointer) == sizeof value ? value
                                                                                            : 0;
}

static bool write_pointer(const struct redirect *redirect, int memory_fd, uint64_t value)
{
    return pwrite(memory_fd, &value, sizeof value, (off_t)redirect->pointer) == sizeof value;
}

void redirects_apply(const struct redirects *redirects, int memory_fd, const GArray *areas)
{
    for (uint64_t i = 0; i < redirects->count; i++) {
        const struct redirect *redirect = &redirects->of[i];
        uint64_t value = read_pointer(redirect, memory_fd);
        if ((value == redirect->function || code_areas_hold(areas, value)) &&
            !write_pointer(redirect, memory_fd, redirect->hook))
            return;
    }
}

void redirects_undo(const struct redirects *redirects, int memory_fd)
{
    for (uint64_t i = 0; i < redirects->count; i++) {
        const struct redirect *redirect = &redirects->of[i];
        if (read_pointer(redirect, memory_fd) == redirect->hook &&
            !write_pointer(redirect, memory_fd, redirect->function))
            return;
    }
}
