#include "collect/engine/ptrace/landings.h"

/* Of one module: without room, and with the only amount that hooks ask for. */
struct known_landings {
    bool is_sought[2];
    struct landing found[2];
};

static struct landing find_in(struct module_table *cache, const struct code_range *range,
                              uint32_t room)
{
    struct known_landings *known = module_table_find(cache, range->module);
    if (!known) {
        known = g_new0(struct known_landings, 1);
        module_table_add(cache, range->module, known);
    }
    struct landing *found = &known->found[room > 0];
    if (!known->is_sought[room > 0] && !landing_find(range->module->file, room, found))
        found->address = 0;
    known->is_sought[room > 0] = true;
    if (!found->address || !code_range_holds(range, found->address))
        return (struct landing){0};
    struct landing landing = *found;
    landing.address += range->bias;
    return landing;
}

static bool has_soname(const struct code_range *range, const char *prefix)
{
    return range->module && g_str_has_prefix(elf_file_soname(range->module->file), prefix);
}

/* It must outlast the hooks: so in their own file, or in one that is never unloaded. */
struct landing landing_choose(struct module_table *cache, const struct tracee *tracee,
                              const struct code_range *hooked, uint32_t room)
{
    struct landing landing = find_in(cache, hooked, room);
    for (guint i = tracee->code->len; !landing.address && i-- > 0;) {
        const struct code_range *range = &g_array_index(tracee->code, struct code_range, i);
        if (has_soname(range, "libc.so") || has_soname(range, "ld-") ||
            has_soname(range, "libstdc++.so"))
            landing = find_in(cache, range, room);
    }
    return landing;
}

static bool is_awaited(const struct tracee *tracee, const struct elf_file *program,
                       const char *soname)
{
    for (guint i = 0; i < tracee->code->len; i++)
        if (has_soname(&g_array_index(tracee->code, struct code_range, i), soname))
            return false;
    return elf_file_needs(program, soname);
}

bool landing_may_come(const struct tracee *tracee, const struct code_range *hooked)
{
    const struct elf_file *file = hooked->module->file;
    return elf_file_has_interpreter(file) &&
           (is_awaited(tracee, file, "libc.so.6") || is_awaited(tracee, file, "libstdc++.so.6"));
}
