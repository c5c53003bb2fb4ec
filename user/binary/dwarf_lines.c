#include "binary/dwarf_lines.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

#include "binary/intervals.h"

#define LONG_UNIT 0xffffffff

struct file {
    const char *name; /* or NULL */
    uint64_t folder;
    char *path; /* NULL until needed */
};

struct row {
    uint32_t offset; /* from the start of its sequence */
    uint32_t file, line;
};

/* Rows in rising order of address. */
struct sequence {
    uint64_t start, end;
    uint32_t first_row, row_count;
};

struct line_table {
    GArray *folders, *files; /* both of struct file */
    GArray *rows, *sequences;
    struct intervals *ranges; /* into `sequences`; none ends, so the latest to start is found */
};

struct header {
    const struct line_sections *sections;
    unsigned version, offset_size;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    struct cursor operand_counts;
};

/* The registers of the line program, and the sequence that is open if it has rows. */
struct machine {
    uint64_t address, previous_address;
    uint32_t file, line;
    struct sequence sequence;
};

#define NEW_MACHINE ((struct machine){.file = 1, .line = 1})

/* NULL if it does not end. */
static const char *take_text(struct cursor *cursor)
{
    const char *text = (const char *)cursor->next;
    size_t length = cursor_left(cursor) ? strnlen(text, cursor_left(cursor)) : 0;
    return cursor_skip(cursor, length + 1) ? text : NULL;
}

static const char *text_at(struct cursor strings, uint64_t offset)
{
    cursor_skip(&strings, offset);
    return take_text(&strings);
}

/* Before version 5. False at the end of the list. */
static bool take_old_file(struct cursor *cursor, GArray *files)
{
    struct file file = {.name = take_text(cursor)};
    if (!file.name || !*file.name)
        return false;
    file.folder = cursor_uleb128(cursor);
    cursor_uleb128(cursor); /* its time */
    cursor_uleb128(cursor); /* its size */
    g_array_append_val(files, file);
    return true;
}

static void take_old_lists(struct line_table *table, struct cursor *cursor, const char *unit_folder)
{
    struct file folder = {.name = unit_folder};
    do
        g_array_append_val(table->folders, folder);
    while ((folder.name = take_text(cursor)) && *folder.name);
    g_array_set_size(table->files, 1); /* they count from 1 */
    while (take_old_file(cursor, table->files))
        continue;
}

/* Takes at least one byte, or fails. Sets `text` or `number`, if the value is either. */
static void take_value(const struct header *header, struct cursor *cursor, uint64_t form,
                       const char **text, uint64_t *number)
{
    switch (form) {
    case DW_FORM_string:
        *text = take_text(cursor);
        break;
    case DW_FORM_line_strp:
        *text =
            text_at(header->sections->line_strings, cursor_unsigned(cursor, header->offset_size));
        break;
    case DW_FORM_strp:
        *text = text_at(header->sections->strings, cursor_unsigned(cursor, header->offset_size));
        break;
    case DW_FORM_udata:
        *number = cursor_uleb128(cursor);
        break;
    case DW_FORM_data1:
    case DW_FORM_data2:
        *number = cursor_unsigned(cursor, form == DW_FORM_data1 ? 1 : 2);
        break;
    case DW_FORM_data4:
    case DW_FORM_data8:
        *number = cursor_unsigned(cursor, form == DW_FORM_data4 ? 4 : 8);
        break;
    case DW_FORM_data16:
        cursor_skip(cursor, 16);
        break;
    case DW_FORM_block:
        cursor_skip(cursor, cursor_uleb128(cursor));
        break;
    default:
        cursor_fail(cursor);
    }
}

/* From version 5, a list begins with the meaning and the form of each field. */
static void take_list(const struct header *header, struct cursor *cursor, GArray *list)
{
    unsigned field_count = cursor_byte(cursor);
    struct cursor formats = *cursor;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb128(cursor);
    for (uint64_t left = cursor_uleb128(cursor); left && field_count && !cursor->failed; left--) {
        struct cursor format = formats;
        struct file file = {0};
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t meaning = cursor_uleb128(&format), number = 0;
            const char *text = NULL;
            take_value(header, cursor, cursor_uleb128(&format), &text, &number);
            if (meaning == DW_LNCT_path)
                file.name = text;
            else if (meaning == DW_LNCT_directory_index)
                file.folder = number;
        }
        g_array_append_val(list, file);
    }
}

/* Leaves `unit` at the line program. */
static bool take_header(struct line_table *table, struct header *header, struct cursor *unit,
                        const char *unit_folder)
{
    header->version = cursor_unsigned(unit, 2);
    cursor_skip(unit, header->version >= 5 ? 2 : 0); /* the sizes of an address and a selector */
    struct cursor rest = cursor_take(unit, cursor_unsigned(unit, header->offset_size));
    header->instruction_size = cursor_byte(&rest);
    cursor_skip(&rest, header->version >= 4 ? 2 : 1); /* operations in an instruction; is_stmt */
    header->line_base = (int8_t)cursor_byte(&rest);
    header->line_range = cursor_byte(&rest);
    header->opcode_base = cursor_byte(&rest);
    header->operand_counts = cursor_take(&rest, header->opcode_base - 1);
    if (header->version < 2 || header->version > 5 || !header->line_range)
        return false;
    if (header->version < 5) {
        take_old_lists(table, &rest, unit_folder);
    } else {
        take_list(header, &rest, table->folders);
        take_list(header, &rest, table->files);
    }
    return !rest.failed;
}

static void end_sequence(struct line_table *table, struct machine *machine, uint64_t end)
{
    struct sequence *sequence = &machine->sequence;
    /* Linkers leave the code that they discarded at address 0 or 1. */
    if (sequence->row_count && sequence->start > 1) {
        /* gcc gives the cold part of a function a row at the very end of the code before it. */
        sequence->end = end == machine->previous_address ? UINT64_MAX : end;
        intervals_add(table->ranges, sequence->start, UINT64_MAX, table->sequences->len);
        g_array_append_vals(table->sequences, sequence, 1);
    } else {
        g_array_set_size(table->rows, table->rows->len - sequence->row_count);
    }
    sequence->row_count = 0;
}

/* Of the rows for one address, the last counts. */
static void add_row(struct line_table *table, struct machine *machine)
{
    struct sequence *sequence = &machine->sequence;
    if (sequence->row_count && (machine->address < machine->previous_address ||
                                machine->address - sequence->start > UINT32_MAX))
        end_sequence(table, machine, machine->previous_address + 1);
    machine->previous_address = machine->address;
    if (!sequence->row_count)
        *sequence = (struct sequence){machine->address, .first_row = table->rows->len};
    struct row row = {machine->address - sequence->start, machine->file, machine->line};
    struct row *last =
        sequence->row_count ? &g_array_index(table->rows, struct row, table->rows->len - 1) : NULL;
    if (last && last->offset == row.offset) {
        *last = row;
    } else if (!last || last->file != row.file || last->line != row.line) {
        g_array_append_val(table->rows, row);
        sequence->row_count++;
    }
}

static void run_extended(struct line_table *table, struct machine *machine, struct cursor body)
{
    uint8_t opcode = cursor_byte(&body);
    if (opcode == DW_LNE_end_sequence) {
        end_sequence(table, machine, machine->address);
        *machine = NEW_MACHINE;
    } else if (opcode == DW_LNE_set_address) {
        machine->address = cursor_unsigned(&body, CLAMP(cursor_left(&body), 1, 8));
    } else if (opcode == DW_LNE_define_file) {
        take_old_file(&body, table->files);
    }
}

static void run_program(struct line_table *table, const struct header *header,
                        struct cursor program)
{
    struct machine machine = NEW_MACHINE;
    uint64_t step = header->instruction_size;
    while (cursor_left(&program)) {
        uint8_t opcode = *program.next++;
        if (opcode >= header->opcode_base) {
            unsigned special = opcode - header->opcode_base;
            machine.address += special / header->line_range * step;
            machine.line += header->line_base + special % header->line_range;
            add_row(table, &machine);
            continue;
        }
        switch (opcode) {
        case 0:
            run_extended(table, &machine, cursor_take(&program, cursor_uleb128(&program)));
            break;
        case DW_LNS_copy:
            add_row(table, &machine);
            break;
        case DW_LNS_advance_pc:
            machine.address += cursor_uleb128(&program) * step;
            break;
        case DW_LNS_advance_line:
            machine.line += (uint32_t)cursor_sleb128(&program);
            break;
        case DW_LNS_set_file:
            machine.file = cursor_uleb128(&program);
            break;
        case DW_LNS_const_add_pc:
            machine.address += (UINT8_MAX - header->opcode_base) / header->line_range * step;
            break;
        case DW_LNS_fixed_advance_pc:
            machine.address += cursor_unsigned(&program, 2);
            break;
        default:
            for (unsigned left = header->operand_counts.next[opcode - 1]; left > 0; left--)
                cursor_uleb128(&program);
        }
    }
    end_sequence(table, &machine, machine.previous_address + 1);
}

struct line_table *line_table_read(const struct line_sections *sections, uint64_t offset,
                                   const char *unit_folder)
{
    struct line_table *table = g_new(struct line_table, 1);
    *table =
        (struct line_table){g_array_new(false, true, sizeof(struct file)),
                            g_array_new(false, true, sizeof(struct file)),
                            g_array_new(false, false, sizeof(struct row)),
                            g_array_new(false, false, sizeof(struct sequence)), intervals_new()};
    struct cursor lines = sections->lines;
    cursor_skip(&lines, offset);
    uint64_t size = cursor_unsigned(&lines, 4);
    struct header header = {sections, .offset_size = size == LONG_UNIT ? 8 : 4};
    struct cursor unit = cursor_take(&lines, size == LONG_UNIT ? cursor_unsigned(&lines, 8) : size);
    if (take_header(table, &header, &unit, unit_folder))
        run_program(table, &header, unit);
    else
        g_array_set_size(table->files, 0);
    return table;
}

void line_table_free(struct line_table *table)
{
    for (guint i = 0; i < table->files->len; i++)
        g_free(g_array_index(table->files, struct file, i).path);
    g_array_unref(table->folders);
    g_array_unref(table->files);
    g_array_unref(table->rows);
    g_array_unref(table->sequences);
    intervals_free(table->ranges);
    g_free(table);
}

const char *line_table_file(struct line_table *table, uint64_t number)
{
    if (number >= table->files->len)
        return NULL;
    struct file *file = &g_array_index(table->files, struct file, number);
    const char *folder = file->folder < table->folders->len
                             ? g_array_index(table->folders, struct file, file->folder).name
                             : NULL;
    if (!file->name || *file->name == '/' || !folder)
        return file->name;
    return file->path = file->path ?: g_strconcat(folder, "/", file->name, NULL);
}

struct source_line line_table_find(struct line_table *table, uint64_t address)
{
    uint32_t number;
    if (!intervals_find(table->ranges, address, &number))
        return (struct source_line){0};
    const struct sequence *sequence = &g_array_index(table->sequences, struct sequence, number);
    if (address >= sequence->end)
        return (struct source_line){0};
    const struct row *row = &g_array_index(table->rows, struct row, sequence->first_row);
    for (uint32_t count = sequence->row_count; count > 1; count -= count / 2)
        if (row[count / 2].offset <= address - sequence->start)
            row += count / 2;
    return (struct source_line){line_table_file(table, row->file),
                                row->line <= INT32_MAX ? row->line : 0};
}
