#include "binary/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/foreign_file.h"
#include "base/units.h"
#include "binary/elf_layout.h"

#define MAX_FILE (16 * KIB * MIB)
#define MAX_KEPT_FILE (64 * KIB)
#define OTHER_PROCESSOR "%s is built for another processor, and this memtrace is for " ARCH_NAME

static struct cursor image_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor image = cursor_over(file->image, file->image_size);
    cursor_skip(&image, offset);
    return cursor_take(&image, MIN(size, cursor_left(&image)));
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; i < file->segment_count; i++)
        if (file->segments[i].p_type == type)
            return &file->segments[i];
    return NULL;
}

static void find_extent(const struct elf_file *file, uint32_t flags, uint64_t *start, uint64_t *end)
{
    *start = *end = 0;
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_LOAD || (segment->p_flags & flags) != flags)
            continue;
        *start = *end ? MIN(*start, segment->p_vaddr) : segment->p_vaddr;
        *end = MAX(*end, segment->p_vaddr + segment->p_memsz);
    }
}

void elf_file_extent(const struct elf_file *file, uint64_t *start, uint64_t *end)
{
    find_extent(file, 0, start, end);
}

void elf_file_data_extent(const struct elf_file *file, uint64_t *start, uint64_t *end)
{
    find_extent(file, PF_W, start, end);
}

struct cursor elf_file_cursor(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        if (segment->p_type != PT_LOAD || address - segment->p_vaddr >= segment->p_filesz)
            continue;
        struct cursor bytes = image_range(file, segment->p_offset, segment->p_filesz);
        cursor_skip(&bytes, address - segment->p_vaddr);
        return bytes;
    }
    return cursor_over(file->image, 0);
}

static struct cursor dynamic_entries(const struct elf_file *file)
{
    const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    return segment ? image_range(file, segment->p_offset, segment->p_filesz)
                   : image_range(file, 0, 0);
}

static uint64_t next_dynamic(struct cursor *entries, int64_t tag)
{
    for (int64_t found; (found = cursor_signed(entries, 8)) != DT_NULL;) {
        uint64_t value = cursor_unsigned(entries, 8);
        if (found == tag)
            return value;
    }
    return 0;
}

uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag)
{
    struct cursor entries = dynamic_entries(file);
    return next_dynamic(&entries, tag);
}

bool elf_file_needs(const struct elf_file *file, const char *soname)
{
    struct cursor entries = dynamic_entries(file), strings = elf_file_dynamic_strings(file);
    for (uint64_t name; (name = next_dynamic(&entries, DT_NEEDED));)
        if (g_str_equal(elf_string_at(strings, name), soname))
            return true;
    return false;
}

struct cursor elf_file_dynamic_strings(const struct elf_file *file)
{
    struct cursor strings = elf_file_cursor(file, elf_file_dynamic(file, DT_STRTAB));
    return cursor_take(&strings, elf_file_dynamic(file, DT_STRSZ));
}

const char *elf_string_at(struct cursor strings, uint64_t offset)
{
    cursor_skip(&strings, offset);
    return cursor_left(&strings) && !strings.end[-1] ? (const char *)strings.next : "";
}

static const char *elf_section_name(const struct elf_file *file, Elf_Scn *section)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(file->elf, &names) || !gelf_getshdr(section, &header))
        return "";
    return elf_string_at(elf_section_bytes(file, elf_getscn(file->elf, names)), header.sh_name);
}

Elf_Scn *elf_section_named(const struct elf_file *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        struct cursor bytes = elf_section_bytes(file, section);
        if (cursor_left(&bytes) && !strcmp(elf_section_name(file, section), name))
            return section;
    }
    return NULL;
}

struct cursor elf_section_bytes(const struct elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return cursor_over(file->image, 0);
    return image_range(file, header.sh_offset, header.sh_size);
}

char *elf_build_id_text(const uint8_t *bytes, size_t size)
{
    GString *text = g_string_new("");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, false);
}

static bool map_image(struct elf_file *file, GError **error)
{
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return failure_errno(error, "cannot open %s", file->path);
    if ((uint64_t)status.st_size > MAX_FILE) {
        error_set(error, EFBIG, "%s is larger than %s", file->path, SIZE_TEXT(MAX_FILE));
        return false;
    }
    if ((size_t)status.st_size < sizeof(Elf64_Ehdr))
        return failure(error, "%s is not an ELF file", file->path);
    file->modified = status.st_mtim;
    file->image_size = status.st_size;
    file->image = foreign_file_map(file->fd, file->image_size);
    return file->image || failure_errno(error, "cannot map %s", file->path);
}

static bool read_headers(struct elf_file *file, GError **error)
{
    Elf64_Ehdr header;
    memcpy(&header, file->image, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return failure(error, "%s is not an ELF file", file->path);
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return failure(
            error, "%s is a 32-bit file, and only " ARCH_NAME " is supported; use a 64-bit build",
            file->path);
    if (header.e_ident[EI_DATA] != ELFDATA2LSB)
        return failure(error, OTHER_PROCESSOR, file->path);
    file->machine = header.e_machine;
    file->entry = header.e_entry;

    size_t size = header.e_phnum * sizeof(Elf64_Phdr);
    struct cursor segments = image_range(file, header.e_phoff, size);
    if (cursor_left(&segments) < size)
        return failure(error, "%s is damaged: its program headers are cut off", file->path);
    file->segments = g_memdup2(segments.next, size);
    file->segment_count = header.e_phnum;

    /* Only object files need a count this long, for which libelf would allocate at once. */
    struct cursor long_count = image_range(file, header.e_shoff + offsetof(Elf64_Shdr, sh_size), 8);
    if (header.e_shoff && !header.e_shnum && cursor_unsigned(&long_count, 8) > UINT16_MAX) {
        error_set(error, EFBIG, "%s has more than %d sections", file->path, UINT16_MAX);
        return false;
    }
    /* libelf gets copies, as it trusts what it has checked once. */
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    return elf_kind(file->elf) == ELF_K_ELF ||
           failure(error, "cannot read %s as an ELF file: %s", file->path, elf_errmsg(-1));
}

static void read_identity(struct elf_file *file)
{
    const void *build_id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);
    file->build_id = elf_build_id_text(build_id, MAX(size, 0));
    uint64_t soname = elf_file_dynamic(file, DT_SONAME);
    file->soname = soname ? elf_string_at(elf_file_dynamic_strings(file), soname) : "";
    file->is_go = elf_section_named(file, ".go.buildinfo") != NULL;
}

struct elf_file *elf_file_open(int fd, const char *path, GError **error)
{
    OWNED(elf_file) *file = g_new0(struct elf_file, 1);
    g_atomic_ref_count_init(&file->references);
    file->path = g_strdup(path);
    file->names = g_string_chunk_new(PAGE_BYTES);
    file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (!map_image(file, error) || !read_headers(file, error))
        return NULL;
    read_identity(file);
    return g_steal_pointer(&file);
}

bool elf_file_check_machine(const struct elf_file *file, GError **error)
{
    return file->machine == ELF_MACHINE || failure(error, OTHER_PROCESSOR, file->path);
}

struct elf_file *elf_file_from_memory(const void *bytes, size_t size, const char *name,
                                      GError **error)
{
    OWNED_FD fd = memfd_create("elf", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size) {
        error_set_errno(error, "cannot copy %s", name);
        return NULL;
    }
    return elf_file_open(fd, name, error);
}

struct elf_file *elf_file_ref(struct elf_file *file)
{
    g_atomic_ref_count_inc(&file->references);
    return file;
}

void elf_file_unref(struct elf_file *file)
{
    if (!g_atomic_ref_count_dec(&file->references))
        return;
    g_datalist_clear(&file->derived);
    g_string_chunk_free(file->names);
    elf_end(file->elf);
    foreign_file_unmap(file->image, file->image_size);
    close_fd(&file->fd);
    g_free(file->segments);
    g_free(file->build_id);
    g_free(file->path);
    g_free(file);
}

int elf_file_fd(const struct elf_file *file)
{
    return file->fd;
}

const char *elf_file_path(const struct elf_file *file)
{
    return file->path;
}

const char *elf_file_build_id(const struct elf_file *file)
{
    return file->build_id;
}

const char *elf_file_soname(const struct elf_file *file)
{
    return file->soname;
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) != 0 || (size_t)now.st_size != file->image_size ||
           now.st_mtim.tv_sec != file->modified.tv_sec ||
           now.st_mtim.tv_nsec != file->modified.tv_nsec;
}

void elf_file_drop_pages(const struct elf_file *file)
{
    if (!g_atomic_int_get(&file->keeps_pages))
        madvise((void *)file->image, file->image_size, MADV_DONTNEED);
}

void elf_file_keep_pages(struct elf_file *file, bool keeps)
{
    if (file->image_size > MAX_KEPT_FILE)
        return;
    g_atomic_int_set(&file->keeps_pages, keeps);
    elf_file_drop_pages(file);
}

bool elf_file_has_interpreter(const struct elf_file *file)
{
    return elf_file_segment(file, PT_INTERP) != NULL;
}

bool elf_file_is_go(const struct elf_file *file)
{
    return file->is_go;
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t *available)
{
    struct cursor bytes = elf_file_cursor(file, address);
    *available = cursor_left(&bytes);
    return *available ? bytes.next : NULL;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    struct cursor bytes = elf_file_cursor(file, address);
    *offset = (uint64_t)(bytes.next - file->image);
    return cursor_left(&bytes) > 0;
}

bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        uint64_t first_page = PAGE_FLOOR(segment->p_offset);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && offset >= first_page &&
            offset < segment->p_offset + segment->p_filesz) {
            *bias = start - (segment->p_vaddr + offset - segment->p_offset);
            return true;
        }
    }
    return false;
}
