#include "process/python_allocator.h"

#include <string.h>

#include "binary/elf_layout.h"

/* PyMemAllocatorEx */
struct allocator {
    uint64_t context, functions[PYTHON_FUNCTIONS];
};

/* What the debug hooks wrap. Every version has this, filled with the build's defaults. */
struct debug_table {
    struct {
        uint64_t letter;
        struct allocator allocator;
    } raw, domains[PYTHON_DOMAINS];
};

/* Data as the loader would leave it at a bias of 0. */
struct data {
    uint64_t address;
    uint8_t *bytes;
    size_t size;
};

/* Some linkers leave a pointer blank, and put its value in the relocation alone. */
static void relocate(const struct elf_file *file, const struct data *data)
{
    struct cursor table = elf_file_cursor(file, elf_file_dynamic(file, DT_RELA));
    size_t count = MIN(elf_file_dynamic(file, DT_RELASZ), cursor_left(&table)) / sizeof(Elf64_Rela);
    for (size_t i = 0; i < count; i++) {
        Elf64_Rela entry;
        memcpy(&entry, table.next + i * sizeof entry, sizeof entry);
        uint64_t offset = entry.r_offset - data->address;
        if (!ELF64_R_SYM(entry.r_info) && offset <= data->size - sizeof entry.r_addend)
            memcpy(data->bytes + offset, &entry.r_addend, sizeof entry.r_addend);
    }
}

/* The part of a segment that stays writable. The rest has constant copies of the tables. */
static bool load(const struct elf_file *file, const Elf64_Phdr *segment, struct data *data)
{
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
        return false;
    const Elf64_Phdr *constant = elf_file_segment(file, PT_GNU_RELRO);
    uint64_t start = segment->p_vaddr;
    if (constant && constant->p_vaddr - start < segment->p_memsz)
        start = constant->p_vaddr + constant->p_memsz;
    data->address = (start + 7) & ~UINT64_C(7);
    const uint8_t *bytes = elf_file_bytes(file, data->address, &data->size);
    if (!bytes || data->address - segment->p_vaddr >= segment->p_filesz ||
        data->size < sizeof(struct debug_table))
        return false;
    data->bytes = g_memdup2(bytes, data->size);
    relocate(file, data);
    return true;
}

/* The last, as constants come first where nothing protects them. */
static const struct debug_table *find_debug_table(const struct data *data)
{
    for (size_t word = (data->size - sizeof(struct debug_table)) / 8 + 1; word-- > 0;) {
        const struct debug_table *table = (const void *)(data->bytes + word * 8);
        if (table->raw.letter == 'r' && table->domains[0].letter == 'm' &&
            table->domains[1].letter == 'o')
            return table;
    }
    return NULL;
}

/* The last copy of `wanted` outside the debug table, other than the one at `taken`. */
static uint64_t find_pointers(const struct data *data, const struct debug_table *table,
                              const struct allocator *wanted, uint64_t taken)
{
    for (size_t word = (data->size - sizeof *wanted) / 8 + 1; word-- > 0;) {
        const struct allocator *found = (const void *)(data->bytes + word * 8);
        uint64_t address = data->address + word * 8 + offsetof(struct allocator, functions);
        if (!memcmp(found, wanted, sizeof *wanted) && address != taken &&
            (uintptr_t)found - (uintptr_t)table >= sizeof *table)
            return address;
    }
    return 0;
}

static bool read_domains(const struct data *data, struct python_domain domains[PYTHON_DOMAINS])
{
    const struct debug_table *table = find_debug_table(data);
    if (!table)
        return false;
    for (int i = 0; i < PYTHON_DOMAINS; i++) {
        const struct allocator *allocator = &table->domains[i].allocator;
        if (!memcmp(allocator, &table->raw.allocator, sizeof *allocator))
            return false;
        memcpy(domains[i].functions, allocator->functions, sizeof allocator->functions);
        domains[i].debug_pointers =
            data->address + ((const uint8_t *)allocator->functions - data->bytes);
        domains[i].pointers = find_pointers(data, table, allocator, i ? domains[0].pointers : 0);
    }
    return true;
}

bool python_allocator_find(struct elf_file *file, struct python_domain domains[PYTHON_DOMAINS])
{
    bool found = false;
    for (size_t i = 0; !found && i < file->segment_count; i++) {
        struct data data;
        if (!load(file, &file->segments[i], &data))
            continue;
        found = read_domains(&data, domains);
        g_free(data.bytes);
    }
    return found;
}
