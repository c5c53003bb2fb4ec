#include "binary/dwarf_sections.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <libdeflate.h>
#include <string.h>
#include <zstd.h>

#include "base/foreign_file.h"
#include "base/log.h"
#include "base/memory_budget.h"
#include "base/units.h"
#include "binary/elf_layout.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* The most that the deflate format can achieve. */
#define MAX_COMPRESSION_RATIO 1032
#define MAX_BYTES (4 * KIB * MIB)
/* libdw's tables take up to three times the sections' size, and half the room is left to others. */
#define ROOM_FOR_EACH_BYTE 8

/*
 * The others are hidden: libdw inflates every section that it knows, and given .gnu_debugaltlink it
 * would open whatever that names, unchecked.
 */
static const char *const needed_sections[] = {
    "debug_info",
    "debug_abbrev",
    "debug_aranges",
    "debug_addr",
    "debug_line",
    "debug_line_str",
    "debug_str",
    "debug_ranges",
    "debug_rnglists",
    "debug_str_offsets",
    "debug_types",
    "debug_cu_index",
    NULL,
};

static bool inflate(struct cursor packed, void *bytes, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_done =
        inflater && libdeflate_zlib_decompress(inflater, packed.next, cursor_left(&packed), bytes,
                                               size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_done;
}

/* For a section with SHF_COMPRESSED. */
static GBytes *decompress(struct cursor packed, size_t most)
{
    uint64_t type = cursor_unsigned(&packed, 4);
    cursor_skip(&packed, 4);
    uint64_t size = cursor_unsigned(&packed, 8);
    cursor_skip(&packed, 8);
    bool is_zlib = type == ELFCOMPRESS_ZLIB && size / MAX_COMPRESSION_RATIO <= cursor_left(&packed);
    g_autofree void *bytes =
        (is_zlib || type == ELFCOMPRESS_ZSTD) && size <= most ? g_try_malloc(size) : NULL;
    if (!bytes ||
        !(is_zlib ? inflate(packed, bytes, size)
                  : ZSTD_decompress(bytes, size, packed.next, cursor_left(&packed)) == size))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

GBytes *elf_section_unpack(const struct elf_file *file, const char *name, size_t most)
{
    Elf_Scn *section = elf_section_named(file, name);
    struct cursor bytes = elf_section_bytes(file, section);
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return NULL;
    if (header.sh_flags & SHF_COMPRESSED)
        return decompress(bytes, most);
    return cursor_left(&bytes) <= most ? g_bytes_new(bytes.next, cursor_left(&bytes)) : NULL;
}

void dwarf_section_replace(Elf_Scn *section, struct cursor bytes)
{
    /* libdw reads the first form in 0.188, and the second in later versions. */
    Elf_Data *forms[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        if (forms[i]) {
            forms[i]->d_buf = (void *)bytes.next;
            forms[i]->d_size = cursor_left(&bytes);
        }
    }
}

/*
 * Inflating is most of the cost of a first lookup, and libdeflate takes far less time than libelf,
 * which knows zstd only from 0.189.
 */
static void inflate_section(struct dwarf_sections *sections, Elf_Scn *section, GElf_Shdr *header)
{
    Elf_Data *data = header->sh_flags & SHF_COMPRESSED ? elf_getdata(section, NULL) : NULL;
    GBytes *bytes =
        data && data->d_buf ? decompress(cursor_over(data->d_buf, data->d_size), MAX_BYTES) : NULL;
    if (!bytes)
        return;
    dwarf_section_replace(section,
                          cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)));
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    g_ptr_array_add(sections->inflated, bytes);
}

static uint64_t unpacked_size(Elf_Scn *section, const GElf_Shdr *header, const char *name)
{
    GElf_Chdr packing;
    if (header->sh_size > MAX_BYTES)
        return header->sh_size;
    ssize_t old_style = g_str_has_prefix(name, ".z") ? dwelf_scn_gnu_compressed_size(section) : 0;
    uint64_t size = gelf_getchdr(section, &packing) ? packing.ch_size : (uint64_t)MAX(old_style, 0);
    return MAX(size, header->sh_size);
}

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    bool is_sound = gelf_getshdr(section, header) && elf_getshdrstrndx(elf, &names) == 0;
    return (is_sound ? elf_strptr(elf, names, header->sh_name) : NULL) ?: "";
}

uint64_t dwarf_entries_size(const struct elf_file *file)
{
    Elf_Scn *section =
        elf_section_named(file, ".debug_info") ?: elf_section_named(file, ".zdebug_info");
    GElf_Shdr header;
    const char *name = section_name(file->elf, section, &header);
    return *name ? unpacked_size(section, &header, name) : 0;
}

/* False if they are larger than `room`. */
static bool prepare_sections(struct dwarf_sections *sections, uint64_t room)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
        GElf_Shdr header;
        const char *name = section_name(sections->elf, section, &header);
        const char *kind = strstr(name, "debug");
        if (!kind || header.sh_type == SHT_NOBITS)
            continue;
        g_autofree char *stem = g_strndup(kind, strcspn(kind, ".")); /* without .dwo */
        if (g_strv_contains(needed_sections, stem) ||
            (sections->use == DWARF_FOR_DATA && g_str_has_prefix(stem, "debug_loc"))) {
            uint64_t size = unpacked_size(section, &header, name);
            if (size > room)
                return false;
            room -= size;
            inflate_section(sections, section, &header);
        } else {
            header.sh_type = SHT_NOBITS;
        }
        gelf_update_shdr(section, &header);
    }
    return true;
}

/* libdw 0.188 reads past a last text that has no NUL. */
static void drop_unended_texts(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = section_name(elf, section, &header);
        bool has_texts = strstr(name, "debug") &&
                         (g_str_has_suffix(name, "_str") || g_str_has_suffix(name, "_str.dwo"));
        Elf_Data *data = has_texts ? elf_getdata(section, NULL) : NULL;
        while (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
            data->d_size--;
    }
}

static struct dwarf_sections *prepare(Elf *elf, const char *name, enum dwarf_use use)
{
    struct dwarf_sections *sections = g_new(struct dwarf_sections, 1);
    *sections = (struct dwarf_sections){
        elf, NULL, g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref), use};
    struct memory_budget budget = memory_budget_read();
    bool is_tight = budget.room / ROOM_FOR_EACH_BYTE < MAX_BYTES;
    uint64_t room = is_tight ? budget.room / ROOM_FOR_EACH_BYTE : MAX_BYTES;
    if (prepare_sections(sections, room))
        return sections;
    log_warning("%s has over %s of debug information%s%s, so %s", name, SIZE_TEXT(room),
                is_tight ? ", too much for " : "", is_tight ? budget.limit : "",
                use == DWARF_FOR_CODE ? "its frames have no lines" : "its holders have no members");
    dwarf_sections_free(sections);
    return NULL;
}

static struct dwarf_sections *begin_dwarf(Elf *elf, const char *name, enum dwarf_use use)
{
    struct dwarf_sections *sections = prepare(elf, name, use);
    if (sections && elf)
        sections->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (sections && sections->dwarf)
        drop_unended_texts(elf);
    else
        g_clear_pointer(&sections, dwarf_sections_free);
    return sections;
}

struct dwarf_sections *dwarf_sections_new(Elf *elf, const char *name)
{
    return begin_dwarf(elf, name, DWARF_FOR_CODE);
}

static Elf *begin_elf(const struct elf_file *file, bool is_foreign)
{
    /* libdw trusts what it has checked once. Not always a copy, as that takes memory. */
    bool copies = is_foreign || foreign_file_is_open_to_others(file->fd);
    return elf_begin(file->fd, copies ? ELF_C_READ : ELF_C_READ_MMAP_PRIVATE, NULL);
}

struct dwarf_sections *dwarf_sections_open(const struct elf_file *file, bool is_foreign,
                                           enum dwarf_use use)
{
    if (!elf_section_named(file, ".debug_info") && !elf_section_named(file, ".zdebug_info") &&
        !elf_section_named(file, ".debug_str"))
        return NULL;
    return begin_dwarf(begin_elf(file, is_foreign), file->path, use);
}

struct dwarf_sections *dwarf_sections_open_split(const struct elf_file *file, bool is_foreign,
                                                 enum dwarf_use use)
{
    struct dwarf_sections *sections = elf_section_named(file, ".debug_info.dwo")
                                          ? prepare(begin_elf(file, is_foreign), file->path, use)
                                          : NULL;
    if (sections)
        drop_unended_texts(sections->elf);
    return sections;
}

struct cursor dwarf_sections_bytes(const struct dwarf_sections *sections, const char *name)
{
    Elf_Data *data = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(sections->elf, section));) {
        GElf_Shdr header;
        if (!strcmp(section_name(sections->elf, section, &header), name))
            data = elf_getdata(section, NULL);
    }
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size)
                               : cursor_over((const uint8_t *)"", 0);
}

void dwarf_sections_free(struct dwarf_sections *sections)
{
    if (!sections)
        return;
    dwarf_end(sections->dwarf);
    elf_end(sections->elf);
    g_ptr_array_unref(sections->inflated);
    g_free(sections);
}
