#include "debug/location.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "binary/demangle.h"
#include "debug/inspection.h"

bool location_parse_number(const char *text, uint64_t *number, GError **error)
{
    bool is_hex = !g_ascii_strncasecmp(text, "0x", 2);
    guint64 value;
    if (!g_ascii_string_to_unsigned(text + (is_hex ? 2 : 0), is_hex ? 16 : 10, 0, UINT64_MAX,
                                    &value, NULL))
        return failure(error, "'%s' is not a 64-bit number; hexadecimal ones begin with 0x", text);
    *number = value;
    return true;
}

/* For the symbol of a name; or, with no name, for the one that holds an ELF address. */
struct symbol_search {
    const char *name;
    uint64_t address;
    char *found_name;
    struct elf_function found;
};

static bool is_called(const char *symbol, const char *name)
{
    if (!strcmp(symbol, name))
        return true;
    /* Demangling is slow, so first the last part of the name must be in there. */
    const char *colon = strrchr(name, ':');
    if (!name_is_mangled(symbol) || !strstr(symbol, colon ? colon + 1 : name))
        return false;
    g_autofree char *plain = name_demangle(symbol);
    return name_is_spelt(name, plain);
}

static void consider(const struct elf_function *symbol, void *context)
{
    struct symbol_search *search = context;
    if (search->found_name && (symbol->is_local || !search->found.is_local))
        return;
    if (search->name ? is_called(symbol->name, search->name)
                     : search->address - symbol->address < symbol->size) {
        g_free(search->found_name);
        search->found_name = name_demangle(symbol->name);
        search->found = *symbol;
    }
}

static void search_file(struct elf_file *file, struct symbol_search *search)
{
    elf_file_each_variable(file, consider, search);
    elf_file_each_function(file, consider, search);
}

static bool search_object(const struct objects *objects, const struct code_range *object,
                          struct symbol_search *search)
{
    search_file(object->module->file, search);
    OWNED(elf_file) *debug_file = search->found_name ? NULL : objects_debug_file(objects, object);
    if (debug_file)
        search_file(debug_file, search);
    return search->found_name != NULL;
}

static bool find_symbol(struct debugger *debugger, const char *name, struct location *location,
                        GError **error)
{
    const struct objects *objects = inspection_scan(debugger, error);
    if (!objects)
        return false;
    const GArray *list = objects_list(objects);
    struct symbol_search search = {.name = name};
    for (guint i = 0; i < list->len; i++) {
        const struct code_range *object = &g_array_index(list, struct code_range, i);
        if (search_object(objects, object, &search)) {
            g_free(search.found_name);
            *location = (struct location){search.found.address + object->bias, search.found.size};
            return true;
        }
    }
    bool may_be_hex = strspn(name, "0123456789abcdefABCDEF") == strlen(name);
    return failure(error, "no global variable or function is called '%s'%s", name,
                   may_be_hex ? "; an address begins with 0x"
                   : debugger->phase == PROGRAM_UNSTARTED
                       ? "; the libraries load once the program runs"
                       : "; 'gdb' sees local variables, and 'image add' brings in symbols");
}

static bool parse_base(struct debugger *debugger, const char *text, struct location *location,
                       GError **error)
{
    *location = (struct location){0};
    if (!*text)
        return failure(error, "an address, a symbol or " EVENT_BLOCK " is missing");
    if (g_ascii_isdigit(*text))
        return location_parse_number(text, &location->address, error);
    if (g_ascii_strcasecmp(text, EVENT_BLOCK) != 0)
        return find_symbol(debugger, text, location, error);
    *location = (struct location){debugger->event_address, debugger->event_bytes};
    return location->address ||
           failure(error, "this stop is not at a block; give an address or a symbol");
}

static bool follow_pointer(struct debugger *debugger, struct location *location, GError **error)
{
    const struct objects *objects = inspection_scan(debugger, error);
    uint64_t at = location->address;
    location->bytes = 0;
    return objects && (objects_read(objects, at, &location->address, sizeof at) ||
                       failure(error, "there is no memory at 0x%" PRIx64, at));
}

static bool add_offset(const char *text, struct location *location, GError **error)
{
    uint64_t offset;
    if (!location_parse_number(text + 1, &offset, NULL) && !parse_size(text + 1, &offset, NULL))
        return failure(error, "'%s' is not an offset, such as +16, -0x10 or +4k", text);
    bool is_forward = *text == '+';
    location->address += is_forward ? offset : -offset;
    location->bytes = is_forward && offset < location->bytes ? location->bytes - offset : 0;
    return true;
}

bool location_parse(struct debugger *debugger, const char *text, struct location *location,
                    GError **error)
{
    bool is_pointer = *text == '*';
    text += is_pointer || *text == '&';
    const char *offset = text + strcspn(text, "+-");
    g_autofree char *base = g_strndup(text, offset - text);
    return parse_base(debugger, base, location, error) &&
           (!is_pointer || follow_pointer(debugger, location, error)) &&
           (!*offset || add_offset(offset, location, error));
}

char *location_describe(struct debugger *debugger, uint64_t address)
{
    const struct objects *objects = inspection_scan(debugger, NULL);
    const struct code_range *object = objects ? objects_find(objects, address) : NULL;
    if (!object)
        return NULL;
    struct symbol_search search = {.address = address - object->bias};
    if (!search_object(objects, object, &search))
        return NULL;
    g_autofree char *name = search.found_name;
    return g_strdup_printf("%s+%" PRIu64 " in %s", name, search.address - search.found.address,
                           elf_file_path(object->module->file));
}
