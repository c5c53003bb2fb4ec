#include "snapshot/python/objects.h"

#include <string.h>

#define MAX_LOG_KEYS 36
#define MAX_LISTED_NAMES 1024
#define MAX_SHARED_KEYS 65536
#define MAX_NAMES (1 << 22)

uint64_t python_flags(const struct python_heap *python, uint64_t object)
{
    return python_field(python, python_field(python, object, PYTHON_OBJECT_TYPE), TYPE_FLAGS_AT);
}

char *python_text(const struct python_heap *python, uint64_t str, size_t most)
{
    uint64_t state = python_field(python, str, PYTHON_STR_STATE) >> python->basic.str_state_shift;
    uint64_t length = python_field(python, str, PYTHON_OBJECT_LENGTH), width = STR_WIDTH(state);
    if (length > most || !(state & STR_IS_COMPACT) || !width || width > sizeof(gunichar) ||
        !(python_flags(python, str) & IS_STR))
        return NULL;
    uint64_t data =
        str + (state & STR_IS_ASCII ? python->basic.ascii_data : python->basic.wide_data);
    g_autofree uint8_t *bytes = g_malloc(length * width + 1);
    if (!address_space_read(python->space, data, bytes, length * width))
        return NULL;
    GString *text = g_string_sized_new(length);
    for (uint64_t i = 0; i < length; i++) {
        gunichar character = 0;
        memcpy(&character, bytes + i * width, width);
        g_string_append_unichar(text, character && g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, FALSE);
}

bool python_is_name(const char *text, const char *others)
{
    if (!text || !*text || g_ascii_isdigit(*text) || !g_utf8_validate(text, -1, NULL))
        return false;
    for (; *text; text = g_utf8_next_char(text))
        if (!g_unichar_isalnum(g_utf8_get_char(text)) && *text != '_' && !strchr(others, *text))
            return false;
    return true;
}

const char *python_attribute(struct python_heap *python, uint64_t key)
{
    const char *step = g_hash_table_lookup(python->attributes, (void *)key);
    if (step || !(python_field(python, key, PYTHON_STR_STATE) & STR_IS_INTERNED))
        return step;
    g_autofree char *name = python_text(python, key, MAX_PYTHON_NAME);
    if (!python_is_name(name, ""))
        return NULL;
    g_autofree char *dotted = g_strconcat(".", name, NULL);
    step = g_intern_string(dotted);
    g_hash_table_insert(python->attributes, (void *)key, (void *)step);
    return step;
}

bool python_parse_keys(const struct python_heap *python, const uint64_t *words,
                       struct dict_entries *entries)
{
    bool is_old = python->basic.minor <= 10;
    unsigned log_size = is_old ? __builtin_ctzll(words[1] | UINT64_C(1) << 63) : (uint8_t)words[1];
    if (log_size < 3 || log_size > MAX_LOG_KEYS)
        return false;
    unsigned log_bytes = log_size + (log_size >= 8) + (log_size >= 16) + (log_size >= 32);
    uint64_t slots = UINT64_C(1) << log_size, usable = words[2 + is_old];
    uint8_t kind = is_old ? 0 : words[1] >> 16;
    *entries = (struct dict_entries){
        .offset = (is_old ? OLD_KEYS_INDICES_AT : KEYS_INDICES_AT) + (UINT64_C(1) << log_bytes),
        .size = kind ? 16 : 24, /* without a hash, if all keys are strings */
        .count = words[3 + is_old],
    };
    return kind <= 2 && usable <= slots && entries->count <= slots &&
           (is_old ? words[1] == slots && address_space_module(python->space, words[2])
                   : (uint8_t)(words[1] >> 8) == log_bytes);
}

/* All entries, empty ones too. */
static GArray *read_entries(const struct python_heap *python, uint64_t keys, size_t most)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct dict_item));
    uint64_t header[KEYS_HEADER_WORDS];
    struct dict_entries entries;
    if (!address_space_read(python->space, keys, header, sizeof header) ||
        !python_parse_keys(python, header, &entries))
        return items;
    struct dict_item item;
    for (uint64_t i = 1;
         i <= MIN(entries.count, most) &&
         address_space_read(python->space, keys + entries.offset + i * entries.size - sizeof item,
                            &item, sizeof item);
         i++)
        g_array_append_val(items, item);
    return items;
}

GArray *python_dict_items(const struct python_heap *python, uint64_t dict, size_t most)
{
    return read_entries(python, python_field(python, dict, DICT_KEYS_AT), most);
}

/* True if the list for `address` is known, or there is no room. Otherwise it begins that list. */
static bool find_list(struct python_heap *python, uint64_t address, uint32_t *list)
{
    *list = GPOINTER_TO_UINT(g_hash_table_lookup(python->name_lists, (void *)address));
    if (*list || python->names->len > MAX_NAMES)
        return true;
    *list = python->names->len;
    g_ptr_array_add(python->names, NULL);
    g_hash_table_insert(python->name_lists, (void *)address, GUINT_TO_POINTER(*list));
    return false;
}

static void add_name(struct python_heap *python, uint32_t list, const char *text)
{
    g_ptr_array_add(python->names, (void *)text);
    python->names->pdata[list] = GUINT_TO_POINTER(python->names->len - list - 1);
}

uint32_t python_key_names(struct python_heap *python, uint64_t keys)
{
    uint32_t list;
    if (find_list(python, keys, &list))
        return list;
    g_autoptr(GArray) items = read_entries(python, keys, MAX_SHARED_KEYS);
    for (guint i = 0; i < items->len; i++)
        add_name(python, list,
                 python_attribute(python, g_array_index(items, struct dict_item, i).key));
    return list;
}

static void add_variables(struct python_heap *python, uint32_t list, const char *function,
                          uint64_t tuple)
{
    uint64_t count = python_field(python, tuple, PYTHON_OBJECT_LENGTH);
    for (uint64_t i = 0; i < MIN(count, MAX_LISTED_NAMES); i++) {
        uint64_t str = python_field(python, tuple, python->layout.tuple_items + 8 * i);
        const char *name = python_attribute(python, str);
        g_autofree char *text = name ? g_strconcat(".", function, "():", name + 1, NULL) : NULL;
        add_name(python, list, g_intern_string(text));
    }
}

uint32_t python_local_names(struct python_heap *python, uint64_t code)
{
    uint32_t list;
    if (find_list(python, code, &list))
        return list;
    g_autofree char *function = python_text(
        python, address_space_word(python->space, code + python->basic.code_name), MAX_PYTHON_NAME);
    if (!python_is_name(function, ".<>"))
        return list;
    add_variables(python, list, function,
                  python_field(python, code, python->layout.code_local_names));
    if (python->basic.minor <= 10) {
        add_variables(python, list, function, python_field(python, code, OLD_CODE_CELL_NAMES_AT));
        add_variables(python, list, function, python_field(python, code, OLD_CODE_FREE_NAMES_AT));
    }
    return list;
}

uint32_t python_closure_names(struct python_heap *python, uint64_t code)
{
    uint32_t list;
    if (find_list(python, code + 1, &list)) /* `code` itself stands for all its variables */
        return list;
    bool is_old = python->basic.minor <= 10;
    uint64_t tuple = python_field(
        python, code, is_old ? OLD_CODE_FREE_NAMES_AT : python->layout.code_local_names);
    uint64_t length = python_field(python, tuple, PYTHON_OBJECT_LENGTH);
    uint64_t count =
        is_old ? length : (uint32_t)python_field(python, code, python->layout.code_free_count);
    for (uint64_t i = 0; i < MIN(count, MAX_LISTED_NAMES); i++) {
        uint64_t item = python->layout.tuple_items + 8 * (length - count + i);
        add_name(python, list, python_attribute(python, python_field(python, tuple, item)));
    }
    return list;
}
