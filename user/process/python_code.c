#include "process/python_code.h"

#include <glib.h>
#include <string.h>

#include "base/units.h"

#define MAX_BYTES (MAX_PYTHON_MIB * MIB)
#define BYTES_FOR_A_PIECE 128

#define NO_LINE_IN_3_10 (-128)
/* The forms of an entry from 3.11 on. Those below the first stay on their line. */
#define FORM_NEXT_LINES 10
#define FORM_NO_COLUMNS 13
#define FORM_LONG 14
#define FORM_NO_LINE 15
#define STARTS_ENTRY 0x80

struct code {
    uint32_t first_line, bytes;
    bool is_kept;
    GByteArray *parts[PYTHON_PARTS];
    uint8_t widths[PYTHON_PARTS];
};

struct python_codes {
    GHashTable *by_id;
    uint64_t bytes;
    bool has_kept;
};

static void free_code(void *pointer)
{
    struct code *code = pointer;
    for (int part = 0; part < PYTHON_PARTS; part++)
        g_byte_array_unref(code->parts[part]);
    g_free(code);
}

struct python_codes *python_codes_new(void)
{
    struct python_codes *codes = g_new0(struct python_codes, 1);
    codes->by_id = g_hash_table_new_full(NULL, NULL, NULL, free_code);
    return codes;
}

void python_codes_free(struct python_codes *codes)
{
    g_hash_table_unref(codes->by_id);
    g_free(codes);
}

bool python_codes_add(struct python_codes *codes, const struct event *event)
{
    const uint64_t *values = event->words;
    uint64_t part = values[PYTHON_VALUE_PART], size = values[PYTHON_VALUE_SIZE];
    if (event->header.value_count != PYTHON_VALUES || part >= PYTHON_PARTS ||
        size > event->header.frame_count * sizeof *values || codes->bytes > MAX_BYTES)
        return false;
    void *id = GSIZE_TO_POINTER(values[PYTHON_VALUE_CODE]);
    struct code *code = g_hash_table_lookup(codes->by_id, id);
    if (!code) {
        code = g_new0(struct code, 1);
        code->first_line = values[PYTHON_VALUE_FIRST_LINE];
        for (int i = 0; i < PYTHON_PARTS; i++)
            code->parts[i] = g_byte_array_new();
        g_hash_table_insert(codes->by_id, id, code);
        codes->bytes += code->bytes = BYTES_FOR_A_PIECE;
    }
    code->is_kept = codes->has_kept = true;
    /* Each thread describes it, and some more than once. */
    if (values[PYTHON_VALUE_OFFSET] == code->parts[part]->len) {
        code->widths[part] = values[PYTHON_VALUE_WIDTH];
        g_byte_array_append(code->parts[part], (const uint8_t *)&values[PYTHON_VALUES], size);
        uint32_t bytes = size ? size + BYTES_FOR_A_PIECE : 0;
        code->bytes += bytes;
        codes->bytes += bytes;
    }
    return codes->bytes > MAX_BYTES;
}

static gboolean sweep_code(G_GNUC_UNUSED void *id, void *pointer, void *codes)
{
    struct code *code = pointer;
    bool goes = !code->is_kept;
    code->is_kept = false;
    if (goes)
        ((struct python_codes *)codes)->bytes -= code->bytes;
    return goes;
}

bool python_codes_sweep(struct python_codes *codes)
{
    if (!codes->has_kept)
        return false;
    g_hash_table_foreach_remove(codes->by_id, sweep_code, codes);
    codes->has_kept = false;
    return true;
}

static char *text_of(const struct code *code, enum python_part part)
{
    const GByteArray *bytes = code->parts[part];
    unsigned width = CLAMP(code->widths[part], 1, sizeof(gunichar));
    GString *text = g_string_new(NULL);
    for (guint at = 0; at + width <= MIN(bytes->len, MAX_COPY_BYTES); at += width) {
        gunichar character = 0;
        memcpy(&character, bytes->data + at, width);
        g_string_append_unichar(text, character && g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, FALSE);
}

/* Pairs of steps, in bytes and in lines. In 3.9 a line begins after its step; in 3.10 it ends. */
static uint32_t line_from_pairs(const GByteArray *table, unsigned minor, uint32_t line,
                                uint64_t instruction)
{
    uint64_t reached = 0;
    for (guint at = 0; at + 1 < table->len; at += 2) {
        int step = table->data[at + 1] - (table->data[at + 1] & 0x80) * 2;
        reached += table->data[at];
        bool is_past = reached > 2 * instruction;
        if (minor == 9 ? !is_past : step != NO_LINE_IN_3_10)
            line += step;
        if (is_past)
            return line;
    }
    return minor == 9 ? line : 0;
}

/* Six bits to a byte, lowest first, and the sign in the lowest of all. */
static uint32_t read_line_step(const GByteArray *table, guint at)
{
    uint32_t value = 0;
    for (unsigned shift = 0; at < table->len && shift < 32; shift += 6) {
        value |= (uint32_t)(table->data[at] & 0x3f) << shift;
        if (!(table->data[at++] & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_from_entries(const GByteArray *table, uint32_t line, uint64_t instruction)
{
    uint64_t reached = 0;
    for (guint at = 0; at < table->len; at++) {
        if (!(table->data[at] & STARTS_ENTRY))
            continue;
        unsigned form = table->data[at] >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_line_step(table, at + 1);
        else if (form >= FORM_NEXT_LINES && form != FORM_NO_LINE)
            line += form - FORM_NEXT_LINES;
        reached += (table->data[at] & 7) + 1;
        if (reached > instruction)
            return line;
    }
    return 0;
}

static uint32_t line_of(const struct code *code, unsigned minor, uint64_t frame)
{
    const GByteArray *table = code->parts[PYTHON_LINES];
    uint64_t place = frame % PYTHON_INSTRUCTIONS;
    if (!place)
        return code->first_line;
    if (place == PYTHON_INSTRUCTIONS - 1)
        return 0;
    return minor <= 10 ? line_from_pairs(table, minor, code->first_line, place - 1)
                       : line_from_entries(table, code->first_line, place - 1);
}

bool python_codes_locate(const struct python_codes *codes, unsigned minor, uint64_t frame,
                         struct source_location *place)
{
    const struct code *code =
        g_hash_table_lookup(codes->by_id, GSIZE_TO_POINTER(python_frame_code(frame)));
    place->function = code && code->parts[PYTHON_NAME]->len ? text_of(code, PYTHON_NAME)
                                                            : g_strdup("[Python code]");
    place->file = code ? text_of(code, PYTHON_FILE) : g_strdup("");
    place->line = code ? line_of(code, minor, frame) : 0;
    /* From 3.13, a frame of this "file" checks what a constructor returns. */
    return strcmp(place->file, "__init__") != 0;
}
