#include "binary/cubin.h"

#include <gelf.h>
#include <string.h>

#include "binary/demangle.h"
#include "binary/dwarf_sections.h"

#define MAX_INLINED 64

struct function {
    const char *name;
    size_t section;
    uint64_t offset, size;
};

/* The rows of a line table that belong to one section of code. */
struct sequence {
    Dwarf_Lines *lines;
    size_t first, end;
};

struct cubin {
    char *bytes;
    size_t size;
    /* The rest is made at the first lookup. */
    struct dwarf_sections *debug; /* or NULL, and then it has no functions */
    GArray *functions, *sequences;
    GArray *sections; /* of size_t: that of each relocation, from 1 */
};

struct cubin *cubin_new(char *bytes, size_t size)
{
    struct cubin *cubin = g_new0(struct cubin, 1);
    cubin->bytes = bytes;
    cubin->size = size;
    return cubin;
}

void cubin_free(struct cubin *cubin)
{
    dwarf_sections_free(cubin->debug);
    g_clear_pointer(&cubin->functions, g_array_unref);
    g_clear_pointer(&cubin->sequences, g_array_unref);
    g_clear_pointer(&cubin->sections, g_array_unref);
    g_free(cubin->bytes);
    g_free(cubin);
}

static Elf_Data *section_data(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            !g_strcmp0(elf_strptr(elf, names, header->sh_name), name))
            return elf_getdata(section, NULL);
    return NULL;
}

static void read_functions(struct cubin *cubin, Elf_Data *symbols, size_t names)
{
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        struct function function = {elf_strptr(cubin->debug->elf, names, symbol.st_name),
                                    symbol.st_shndx, symbol.st_value, symbol.st_size};
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && function.name)
            g_array_append_val(cubin->functions, function);
    }
}

/*
 * Every section of code begins at 0, and libdw sorts rows by address. So each sequence gets its
 * number in the upper half of its addresses, which also keeps the rows in the file's order.
 */
static void relocate(struct cubin *cubin, Elf *elf, Elf_Data *symbols)
{
    GElf_Shdr header;
    Elf_Data *table = section_data(elf, ".debug_line", &header);
    Elf_Data *with_addends = section_data(elf, ".rela.debug_line", &header);
    Elf_Data *plain = section_data(elf, ".rel.debug_line", &header);
    GElf_Rela entry = {0};
    GElf_Sym symbol;
    for (int i = 0;
         table && table->d_buf &&
         (with_addends && with_addends->d_size ? !!gelf_getrela(with_addends, i, &entry)
                                               : !!gelf_getrel(plain, i, (void *)&entry));
         i++) {
        uint64_t address;
        if (table->d_size < sizeof address || entry.r_offset > table->d_size - sizeof address ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
            continue;
        g_array_append_vals(cubin->sections, &(size_t){symbol.st_shndx}, 1);
        address =
            (uint64_t)cubin->sections->len << 32 | (uint32_t)(symbol.st_value + entry.r_addend);
        memcpy((char *)table->d_buf + entry.r_offset, &address, sizeof address);
    }
}

static void read_sequences(struct cubin *cubin)
{
    Dwarf_Off offset = 0;
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    while (!dwarf_next_lines(cubin->debug->dwarf, offset, &offset, &unit, NULL, NULL, &lines,
                             &count)) {
        for (size_t first = 0, i = 0; i < count; i++) {
            bool ends = false;
            dwarf_lineendsequence(dwarf_onesrcline(lines, i), &ends);
            if (!ends)
                continue;
            g_array_append_vals(cubin->sequences, &(struct sequence){lines, first, i}, 1);
            first = i + 1;
        }
    }
}

static void load(struct cubin *cubin)
{
    cubin->functions = g_array_new(false, false, sizeof(struct function));
    cubin->sequences = g_array_new(false, false, sizeof(struct sequence));
    cubin->sections = g_array_new(false, false, sizeof(size_t));
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(cubin->bytes, cubin->size);
    GElf_Shdr header = {0};
    Elf_Data *symbols = section_data(elf, ".symtab", &header);
    relocate(cubin, elf, symbols);
    cubin->debug = dwarf_sections_new(elf, "a CUDA module");
    if (!cubin->debug)
        return;
    read_functions(cubin, symbols, header.sh_link);
    read_sequences(cubin);
}

/* A function that is not inlined lies inside each kernel that calls it, as $KERNEL$FUNCTION. */
static const char *function_at(const struct cubin *cubin, const struct function *kernel,
                               uint64_t offset)
{
    for (guint i = 0; i < cubin->functions->len; i++) {
        const struct function *function = &g_array_index(cubin->functions, struct function, i);
        if (function->section == kernel->section && function->name[0] == '$' &&
            offset - function->offset < function->size)
            return strrchr(function->name, '$') + 1;
    }
    return kernel->name;
}

static uint64_t row_address(const struct sequence *sequence, size_t row)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(sequence->lines, row), &address);
    return address;
}

static const struct sequence *sequence_at(const struct cubin *cubin, size_t section,
                                          uint32_t offset)
{
    for (guint i = 0; i < cubin->sequences->len; i++) {
        const struct sequence *sequence = &g_array_index(cubin->sequences, struct sequence, i);
        uint64_t start = row_address(sequence, sequence->first), number = (start >> 32) - 1;
        if (number < cubin->sections->len &&
            g_array_index(cubin->sections, size_t, number) == section &&
            (uint32_t)start <= offset && offset < (uint32_t)row_address(sequence, sequence->end))
            return sequence;
    }
    return NULL;
}

/*
 * The row of the call that was inlined at `row`, or `row` itself. nvcc counts it from the start of
 * the sequence, and libdw from that of the table.
 */
static size_t calling_row(const struct sequence *sequence, size_t row)
{
    Dwarf_Line *context =
        dwarf_linecontext(sequence->lines, dwarf_onesrcline(sequence->lines, row));
    for (size_t i = 0; context && sequence->first + i < row; i++)
        if (dwarf_onesrcline(sequence->lines, i) == context)
            return sequence->first + i;
    return row;
}

GArray *cubin_lookup(struct cubin *cubin, const char *kernel_name, uint64_t offset)
{
    if (!cubin->functions)
        load(cubin);
    GArray *symbols = symbols_new();
    const struct function *kernel = NULL;
    for (guint i = 0; !kernel && i < cubin->functions->len; i++)
        if (g_str_equal(g_array_index(cubin->functions, struct function, i).name, kernel_name))
            kernel = &g_array_index(cubin->functions, struct function, i);
    if (!kernel)
        return symbols;
    offset += kernel->offset;
    const struct sequence *sequence = sequence_at(cubin, kernel->section, (uint32_t)offset);
    if (!sequence)
        return symbols;

    size_t row = sequence->first;
    while (row + 1 < sequence->end && (uint32_t)row_address(sequence, row + 1) <= (uint32_t)offset)
        row++;
    for (bool is_inlined = true; is_inlined && symbols->len < MAX_INLINED;) {
        Dwarf_Line *line = dwarf_onesrcline(sequence->lines, row);
        size_t caller = calling_row(sequence, row);
        is_inlined = caller != row;
        const char *name = is_inlined ? dwarf_linefunctionname(cubin->debug->dwarf, line)
                                      : function_at(cubin, kernel, offset);
        int number = 0;
        dwarf_lineno(line, &number);
        struct source_location symbol = {name_demangle(name ?: ""),
                                         g_strdup(dwarf_linesrc(line, NULL, NULL) ?: ""), number};
        g_array_append_val(symbols, symbol);
        row = caller;
    }
    return symbols;
}
