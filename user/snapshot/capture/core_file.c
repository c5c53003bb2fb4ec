#include "snapshot/capture/core_file.h"

#include <elf.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/stat.h>

#include "base/foreign_file.h"
#include "base/numbers.h"
#include "base/units.h"
#include "common/cursor.h"
#include "machine/constants.h"
#include "thread/core_notes.h"

#define MAX_ADDRESS (UINT64_C(1) << MAX_ADDRESS_BITS)
#define MAX_FILE_SIZE (UINT64_C(1) << 60)

static const struct {
    const char *magic, *tool;
} COMPRESSIONS[] = {
    {"\x28\xb5\x2f\xfd", "zstd"},
    {"\x04\x22\x4d\x18", "lz4"},
    {"\xfd\x37zXZ", "xz"},
    {"\x1f\x8b", "gzip"},
    {"BZh", "bzip2"},
};

/* A part of a note that holds registers beyond those of a thread's status. */
static const struct register_note {
    uint32_t type, from, size;
    bool is_vector;
    uint32_t to; /* in the vector words, or else in struct thread_registers */
} PARTS[] = REGISTER_NOTES;

static struct cursor range_of(struct cursor whole, uint64_t offset, uint64_t size)
{
    cursor_skip(&whole, offset);
    return cursor_take(&whole, MIN(size, cursor_left(&whole)));
}

static bool copy_from(struct cursor whole, uint64_t offset, void *bytes, size_t size)
{
    struct cursor part = range_of(whole, offset, size);
    if (cursor_left(&part) < size)
        return false;
    memcpy(bytes, part.next, size);
    return true;
}

static bool begins_with(struct cursor bytes, const char *magic)
{
    return cursor_left(&bytes) >= strlen(magic) && !memcmp(bytes.next, magic, strlen(magic));
}

static const char *describe_foreign(const Elf64_Ehdr *header)
{
    return header->e_ident[EI_CLASS] == ELFCLASS32 ? "a 32-bit program"
           : header->e_machine == ELF_MACHINE      ? "another processor"
           : header->e_machine == EM_AARCH64       ? "another processor (arm64)"
           : header->e_machine == EM_X86_64        ? "another processor (x86-64)"
                                                   : "another processor";
}

static bool read_header(struct cursor image, const char *path, Elf64_Ehdr *header, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(COMPRESSIONS); i++)
        if (begins_with(image, COMPRESSIONS[i].magic))
            return failure(error,
                           "%s is compressed; unpack it with `%s -d`, or with `coredumpctl dump -o "
                           "FILE` if systemd stored it",
                           path, COMPRESSIONS[i].tool);
    if (begins_with(image, "ProblemType:"))
        return failure(error, "%s is a crash report; `apport-unpack` takes the core file out of it",
                       path);
    if (!begins_with(image, ELFMAG))
        return failure(error, "%s is not a core file; `gcore PID` makes one", path);
    if (!copy_from(image, 0, header, sizeof *header))
        return failure(error, "%s is cut off inside its ELF header", path);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != ELF_MACHINE)
        return failure(
            error, "%s is for %s, and memtrace reads the core files of " ARCH_NAME " programs only",
            path, describe_foreign(header));
    return header->e_type == ET_CORE ||
           failure(error, "%s is a program or library, not a core file; `gcore PID` makes one",
                   path);
}

static bool is_sound_range(uint64_t start, uint64_t end)
{
    return start && start < end && end <= MAX_ADDRESS && (start | end) % MIN_PAGE_BYTES == 0;
}

static void read_mappings(struct core_file *core, struct cursor note)
{
    uint64_t count = cursor_unsigned(&note, 8), unit = cursor_unsigned(&note, 8), last_end = 0;
    struct cursor ranges = cursor_take(&note, MIN(count, UINT32_MAX) * 3 * 8);
    while (cursor_left(&ranges)) {
        struct core_mapping mapping;
        mapping.start = cursor_unsigned(&ranges, 8);
        mapping.end = cursor_unsigned(&ranges, 8);
        mapping.offset = cursor_unsigned(&ranges, 8) * unit;
        const char *path = (const char *)note.next;
        size_t length = strnlen(path, cursor_left(&note));
        cursor_skip(&note, length + 1);
        if (note.failed || !is_sound_range(mapping.start, mapping.end))
            break;
        mapping.path = g_string_chunk_insert_len(core->texts, path, (gssize)length);
        g_array_append_val(core->mappings, mapping);
    }
    /* With kernel.core_sort_vma they come by size. */
    g_array_sort(core->mappings, compare_int64);
    guint kept = 0;
    FOR_EACH_IN (const struct core_mapping, mapping, core->mappings) {
        if (mapping->start < last_end)
            continue;
        last_end = mapping->end;
        g_array_index(core->mappings, struct core_mapping, kept++) = *mapping;
    }
    g_array_set_size(core->mappings, kept);
    core->is_damaged |= kept != count;
}

static const char *keep_text(struct core_file *core, const char *text, size_t size)
{
    return g_strchomp(g_string_chunk_insert_len(core->texts, text, (gssize)strnlen(text, size)));
}

static void read_process(struct core_file *core, struct cursor note)
{
    struct elf_prpsinfo info;
    if (!copy_from(note, 0, &info, sizeof info))
        return;
    core->pid = info.pr_pid;
    core->name = keep_text(core, info.pr_fname, sizeof info.pr_fname);
    core->command_line = keep_text(core, info.pr_psargs, sizeof info.pr_psargs);
}

static void read_auxiliary_vector(struct core_file *core, struct cursor note)
{
    while (cursor_left(&note)) {
        uint64_t type = cursor_unsigned(&note, 8), value = cursor_unsigned(&note, 8);
        core->entry = type == AT_ENTRY ? value : core->entry;
        core->vdso = type == AT_SYSINFO_EHDR ? value : core->vdso;
        core->stack_address = type == AT_RANDOM ? value : core->stack_address;
        if (type == AT_PAGESZ && value >= MIN_PAGE_BYTES && value <= MAX_PAGE_BYTES &&
            !(value & (value - 1)))
            core->page_bytes = value;
    }
}

static void read_thread(struct core_file *core, struct cursor note)
{
    struct elf_prstatus status;
    if (!copy_from(note, 0, &status, sizeof status)) {
        core->is_damaged = true;
        return;
    }
    struct stopped_thread thread = {.tid = status.pr_pid, .registers.call = UINT64_MAX};
    G_STATIC_ASSERT(sizeof thread.registers >= sizeof status.pr_reg);
    memcpy(&thread.registers, status.pr_reg, sizeof status.pr_reg);
    g_array_append_val(core->threads, thread);
}

/* They follow their thread's status. */
static void read_registers(struct core_file *core, struct cursor note, uint64_t type)
{
    if (!core->threads->len)
        return;
    struct stopped_thread *thread =
        &g_array_index(core->threads, struct stopped_thread, core->threads->len - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(PARTS); i++) {
        const struct register_note *part = &PARTS[i];
        char *base = part->is_vector ? (char *)thread->vector_words : (char *)&thread->registers;
        if (part->type == type)
            copy_from(note, part->from, base + part->to, part->size);
    }
}

/* False if they end in the middle of one. */
static bool read_notes(struct core_file *core, struct cursor notes)
{
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_unsigned(&notes, 4), size = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        struct cursor name = cursor_take(&notes, (name_size + 3) / 4 * 4);
        struct cursor note = cursor_take(&notes, size);
        if (notes.failed)
            return false;
        cursor_skip(&notes, MIN(-size % 4, cursor_left(&notes)));
        if (begins_with(name, type == NT_FPREGSET ? "CORE" : "LINUX"))
            read_registers(core, note, type);
        else if (!begins_with(name, "CORE"))
            continue;
        else if (type == NT_PRSTATUS)
            read_thread(core, note);
        else if (type == NT_PRPSINFO)
            read_process(core, note);
        else if (type == NT_AUXV)
            read_auxiliary_vector(core, note);
        else if (type == NT_FILE && !core->mappings->len)
            read_mappings(core, note);
    }
    return true;
}

static void add_segment(struct core_file *core, const Elf64_Phdr *header)
{
    struct core_segment segment = {
        .start = header->p_vaddr,
        .end = header->p_vaddr + header->p_memsz,
        .offset = header->p_offset,
        .dumped = header->p_filesz,
        .present =
            MIN(header->p_filesz, align_down(excess(core->size, header->p_offset), MIN_PAGE_BYTES)),
        .flags = header->p_flags,
    };
    if (is_sound_range(segment.start, segment.end) && segment.dumped <= header->p_memsz &&
        segment.dumped % MIN_PAGE_BYTES == 0)
        g_array_append_val(core->segments, segment);
    else /* [vsyscall] lies among the kernel's addresses */
        core->is_damaged |= (int64_t)segment.start >= 0;
}

static void sort_segments(struct core_file *core)
{
    g_array_sort(core->segments, compare_int64);
    uint64_t last_end = 0, bytes = 0;
    guint kept = 0;
    FOR_EACH_IN (const struct core_segment, segment, core->segments) {
        /* Segments that shared their bytes would make the work larger than the file. */
        if (segment->start < last_end || bytes + segment->present > core->size)
            continue;
        last_end = segment->end;
        bytes += segment->present;
        g_array_index(core->segments, struct core_segment, kept++) = *segment;
    }
    core->is_damaged |= kept != core->segments->len;
    g_array_set_size(core->segments, kept);
}

static uint64_t count_headers(struct cursor image, const Elf64_Ehdr *header)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    Elf64_Shdr section;
    if (header->e_shoff && copy_from(image, header->e_shoff, &section, sizeof section))
        return section.sh_info;
    /* The kernel writes that count last, so it may be cut off. Its notes follow the headers. */
    Elf64_Phdr notes;
    return copy_from(image, header->e_phoff, &notes, sizeof notes)
               ? excess(notes.p_offset, header->e_phoff) / sizeof notes
               : PN_XNUM;
}

static bool read_contents(struct core_file *core, struct cursor image, const char *path,
                          GError **error)
{
    Elf64_Ehdr header;
    if (!read_header(image, path, &header, error))
        return false;
    uint64_t count = count_headers(image, &header);
    bool has_notes = false;
    for (uint64_t i = 0; i < count; i++) {
        Elf64_Phdr entry;
        if (!copy_from(image, header.e_phoff + i * sizeof entry, &entry, sizeof entry))
            return failure(error, "%s is cut off at byte %s, before any of the process's memory",
                           path, COUNT_TEXT(core->size));
        if (entry.p_offset > MAX_FILE_SIZE || entry.p_filesz > MAX_FILE_SIZE) {
            core->is_damaged = true;
            continue;
        }
        uint64_t end = entry.p_filesz ? entry.p_offset + entry.p_filesz : 0;
        core->whole_size = MAX(core->whole_size, end);
        if (entry.p_type == PT_LOAD) {
            core->is_kernels |= entry.p_align >= MIN_PAGE_BYTES;
            add_segment(core, &entry);
        } else if (entry.p_type == PT_NOTE && !has_notes) {
            has_notes = true;
            if (!read_notes(core, range_of(image, entry.p_offset, entry.p_filesz)))
                core->is_damaged |= end <= core->size;
        }
    }
    sort_segments(core);
    return core->segments->len || failure(error, "%s holds no memory of a process", path);
}

struct core_file *core_file_open(const char *path, GError **error)
{
    OWNED_FD located = foreign_file_locate(-1, path);
    OWNED_FD fd = located < 0 ? -1 : foreign_file_open(located);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        if (errno == ENODEV)
            error_set(error, 0, "%s is not a regular file; save the core in one first", path);
        else
            error_set_errno(error, "cannot open %s", path);
        return NULL;
    }
    if (!status.st_size) {
        error_set(error, 0, "%s is empty; check `ulimit -c` and the free space on its disk", path);
        return NULL;
    }
    const uint8_t *image = foreign_file_map(fd, status.st_size);
    if (!image) {
        error_set_errno(error, "cannot map %s", path);
        return NULL;
    }
    OWNED(core_file) *core = g_new(struct core_file, 1);
    *core = (struct core_file){
        .fd = g_steal_fd(&fd),
        .size = status.st_size,
        .segments = g_array_new(FALSE, FALSE, sizeof(struct core_segment)),
        .mappings = g_array_new(FALSE, FALSE, sizeof(struct core_mapping)),
        .threads = g_array_new(FALSE, FALSE, sizeof(struct stopped_thread)),
        .name = "",
        .command_line = "",
        .page_bytes = PAGE_BYTES,
        .texts = g_string_chunk_new(MIN_PAGE_BYTES),
    };
    bool is_read = read_contents(core, cursor_over(image, core->size), path, error);
    foreign_file_unmap(image, core->size);
    return is_read ? g_steal_pointer(&core) : NULL;
}

void core_file_free(struct core_file *core)
{
    close_fd(&core->fd);
    g_array_unref(core->segments);
    g_array_unref(core->mappings);
    g_array_unref(core->threads);
    g_string_chunk_free(core->texts);
    g_free(core);
}

static int compare_address_to_segment(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct core_segment *segment = element;
    return address < segment->start ? -1 : address >= segment->end;
}

const struct core_segment *core_file_segment(const struct core_file *core, uint64_t address)
{
    return bsearch(&address, core->segments->data, core->segments->len, sizeof(struct core_segment),
                   compare_address_to_segment);
}

size_t core_file_read(const struct core_file *core, uint64_t address, void *bytes, size_t size)
{
    const struct core_segment *segment = core_file_segment(core, address);
    uint64_t skipped = segment ? address - segment->start : 0;
    if (!segment || skipped >= segment->present)
        return 0;
    ssize_t got = pread(core->fd, bytes, MIN(size, segment->present - skipped),
                        (off_t)(segment->offset + skipped));
    return MAX(got, 0);
}
