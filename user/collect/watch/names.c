#include "collect/watch/names.h"

#include <string.h>

#include "binary/demangle.h"
#include "process/symbolizers.h"
#include "unwind/walk.h"

struct function_matcher {
    const GArray *specs;
    struct symbolizers *symbolizers;
};

struct search {
    const char *name, *last_part; /* of a name with scopes */
    struct variable found;
};

static void try_variable(const struct elf_function *symbol, void *context)
{
    struct search *search = context;
    if (search->found.address || !strstr(symbol->name, search->last_part))
        return;
    g_autofree char *name = name_demangle(symbol->name);
    /* A static variable in a C function is NAME.NUMBER. */
    name[strcspn(name, ".")] = '\0';
    if (!strcmp(name, search->name) || !strcmp(symbol->name, search->name))
        search->found = (struct variable){symbol->address, symbol->size};
}

bool variable_find(const struct code_range *range, const char *name, struct variable *variable)
{
    const char *colon = strrchr(name, ':');
    struct search search = {.name = name, .last_part = colon ? colon + 1 : name};
    if (range->module)
        elf_file_each_variable(range->module->file, try_variable, &search);
    *variable = (struct variable){search.found.address + range->bias, search.found.size};
    return search.found.address;
}

struct function_matcher *function_matcher_new(const GArray *specs)
{
    struct function_matcher *matcher = g_new(struct function_matcher, 1);
    *matcher = (struct function_matcher){specs, symbolizers_new(NULL)};
    return matcher;
}

void function_matcher_free(struct function_matcher *matcher)
{
    symbolizers_free(matcher->symbolizers);
    g_free(matcher);
}

uint32_t function_matcher_test(struct function_matcher *matcher, const struct tracee *tracee,
                               uint64_t frame)
{
    uint64_t address = walk_rule_address(frame);
    const struct code_range *range = code_range_at(tracee->code, address);
    if (!range || !range->module || !matcher->specs)
        return 0;
    g_autoptr(GArray) symbols = symbolizers_lookup(matcher->symbolizers, range, address);
    uint32_t matches = 0;
    for (guint i = 0; i < matcher->specs->len; i++) {
        const struct host_watch_spec *spec =
            &g_array_index(matcher->specs, struct host_watch_spec, i);
        for (guint j = 0; j < symbols->len && !spec->is_symbol; j++)
            if (name_is_spelt(spec->name,
                              g_array_index(symbols, struct source_location, j).function))
                matches |= 1U << i;
    }
    return matches;
}
