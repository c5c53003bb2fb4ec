#include "snapshot/capture/core.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "abi/recorder_memory.h"
#include "base/numbers.h"
#include "base/units.h"
#include "machine/tls.h"
#include "process/code_areas.h"
#include "snapshot/capture/core_doubt.h"
#include "thread/core_notes.h"

/* The kernel puts the start of brk at random within this distance after the program. */
#define MAX_BRK_GAP (KIB * MIB + 32 * MIB)

struct core_source {
    struct core_file *core;
    GArray *modules; /* struct core_module */
};

static int compare_address_to_module(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct core_module *module = element;
    return address < module->start ? -1 : address >= module->end;
}

/* NULL too if its file was not found. */
static const struct core_module *module_at(const GArray *modules, uint64_t address)
{
    const struct core_module *found =
        modules->len ? bsearch(&address, modules->data, modules->len, sizeof(struct core_module),
                               compare_address_to_module)
                     : NULL;
    return found && found->module ? found : NULL;
}

/* Only a module's file is known to be the one that was mapped. */
static size_t read_omitted(const struct address_space *space, uint64_t address, void *bytes,
                           size_t size)
{
    const struct core_source *source = space->source;
    const struct core_segment *segment = core_file_segment(source->core, address);
    const struct core_module *module = module_at(source->modules, address);
    const struct region *region = region_at(space->regions, address);
    if (!module || !region || !region->inode ||
        (segment && address - segment->start < segment->dumped))
        return 0;
    ssize_t got = pread(elf_file_fd(module->module->file), bytes, MIN(size, region->end - address),
                        (off_t)(region->offset + address - region->start));
    if (got <= 0)
        return 0;
    size_t whole = MIN(size, align_up(address + got, space->page_bytes) - address);
    memset((char *)bytes + got, 0, whole - got);
    return whole;
}

static size_t read_core(struct address_space *space, uint64_t address, void *bytes, size_t size)
{
    const struct core_source *source = space->source;
    size_t done = 0;
    for (size_t got = 1; got && done < size; done += got) {
        char *rest = (char *)bytes + done;
        got = core_file_read(source->core, address + done, rest, size - done)
                  ?: read_omitted(space, address + done, rest, size - done);
    }
    return done;
}

static void close_core(struct address_space *space)
{
    struct core_source *source = space->source;
    core_file_free(source->core);
    g_array_unref(source->modules);
    g_free(source);
}

static const struct address_space_class CORE_CLASS = {read_core, close_core};

static bool is_shared(const char *path)
{
    return g_str_has_prefix(path, "/dev/zero") || g_str_has_prefix(path, "/dev/shm/") ||
           g_str_has_prefix(path, "/memfd:") || g_str_has_prefix(path, "/SYSV");
}

/* gcore calls all memory readable, so a stack's guard shows only by being blank, and of the least
 * size. */
static bool is_guard(const struct core_file *core, const struct core_segment *segment)
{
    static const char BLANK[MIN_GUARD_BYTES];
    char page[MIN_GUARD_BYTES];
    return segment->flags == PF_R && segment->end - segment->start == sizeof page &&
           core_file_read(core, segment->start, page, sizeof page) == sizeof page &&
           !memcmp(page, BLANK, sizeof page);
}

/* Either may be NULL, as gcore gives no segment to a file's pages that it leaves out. */
static void add_region(struct address_space *space, const struct core_segment *segment,
                       const struct core_mapping *mapping)
{
    const struct core_source *source = space->source;
    struct region region = {
        .start = segment ? segment->start : mapping->start,
        .end = segment ? segment->end : mapping->end,
        .offset = mapping ? mapping->offset : 0,
        .inode = mapping != NULL,
        .accessible = !segment || (segment->flags && (mapping || !is_guard(source->core, segment))),
        .writable = segment && segment->flags & PF_W,
        .executable = segment && segment->flags & PF_X,
        .shared = mapping && is_shared(mapping->path),
        .path = (char *)(mapping ? mapping->path : ""),
    };
    if (!strcmp(region.path, SHARED_MEMORY_PATH))
        g_array_append_vals(space->own_spans, &(struct address_span){region.start, region.end}, 1);

    const struct core_module *module = mapping ? module_at(source->modules, region.start) : NULL;
    uint64_t bias;
    if (module && elf_file_bias(module->module->file, region.start, region.offset, &bias) &&
        bias == module->bias) {
        struct code_range code = {region.start, region.end, bias, .module = module->module};
        g_array_append_val(space->code, code);
        region.executable = true;
    }
    if (module)
        region.end = MIN(region.end, module->end);
    if (segment && region.accessible && (!module || segment->present < segment->dumped))
        region.end = region.start + segment->present;
    const GArray *regions = space->regions;
    bool overlaps =
        regions->len && g_array_index(regions, struct region, regions->len - 1).end > region.start;
    if (region.start < region.end && !overlaps && (segment || module))
        g_array_append_val(space->regions, region);
}

static void find_regions(struct address_space *space, const struct core_file *core)
{
    const struct core_mapping *mappings = (const struct core_mapping *)core->mappings->data;
    guint next = 0;
    FOR_EACH_IN (const struct core_segment, segment, core->segments) {
        for (; next < core->mappings->len && mappings[next].start < segment->start; next++)
            add_region(space, NULL, &mappings[next]);
        bool is_file = next < core->mappings->len && mappings[next].start == segment->start;
        add_region(space, segment, is_file ? &mappings[next++] : NULL);
    }
    for (; next < core->mappings->len; next++)
        add_region(space, NULL, &mappings[next]);
}

static bool is_anonymous_data(const struct region *region)
{
    return !*region->path && region->writable;
}

/* A core does not say where the break was, so the heap is what follows the program. */
static void name_regions(struct address_space *space, const struct core_file *core,
                         const struct core_module *program)
{
    uint64_t heap_end = 0;
    FOR_EACH_IN (struct region, region, space->regions) {
        if (program && !space->start_brk && is_anonymous_data(region) &&
            region->end > program->end && excess(region->start, program->end) <= MAX_BRK_GAP)
            space->start_brk = MAX(region->start, program->end);
        if (is_anonymous_data(region) && core->stack_address >= region->start &&
            core->stack_address < region->end) {
            region->path = "[stack]";
        } else if (is_anonymous_data(region) && space->start_brk &&
                   (!heap_end || heap_end == region->start)) {
            region->path = "[heap]";
            heap_end = region->end;
        } else if (region->start == core->vdso) {
            region->path = "[vdso]";
        }
    }
}

/* glibc's loader keeps where the stack began. 0 without that. */
static uint64_t find_start_stack(struct address_space *space, const GArray *modules)
{
    FOR_EACH_IN (const struct core_module, module, modules) {
        struct elf_file *file = module->module ? module->module->file : NULL;
        uint64_t variable = file && g_str_has_prefix(elf_file_soname(file), "ld-linux")
                                ? elf_file_variable(file, "__libc_stack_end")
                                : 0;
        if (variable)
            return address_space_word(space, variable + module->bias);
    }
    return 0;
}

static void find_code_areas(struct address_space *space)
{
    FOR_EACH_IN (const struct region, region, space->regions) {
        struct code_area_header header;
        for (uint64_t at = region->start;
             region->executable && !*region->path && at < region->end &&
             read_core(space, at, &header, sizeof header) == sizeof header &&
             code_area_begins(&header, region->end - at);
             at += header.size)
            g_array_append_vals(space->own_spans, &(struct address_span){at, at + header.size}, 1);
    }
}

/* The kernel writes a page that was never touched as a hole, which need not be read. */
static struct page_scan *find_data(const struct core_file *core)
{
    struct page_scan *pages = page_scan_new(NULL, 0);
    pages->position = UINT64_MAX;
    FOR_EACH_IN (const struct core_segment, segment, core->segments) {
        uint64_t end = segment->offset + segment->present, shift = segment->start - segment->offset;
        for (uint64_t at = segment->offset; at < end;) {
            off_t data = lseek(core->fd, (off_t)at, SEEK_DATA);
            if (data < 0 ? errno == ENXIO : (uint64_t)data >= end)
                break;
            off_t hole = data < 0 ? -1 : lseek(core->fd, data, SEEK_HOLE);
            uint64_t first = data < 0 ? at : (uint64_t)data;
            at = hole > data ? MIN(end, (uint64_t)hole) : end;
            page_scan_add(pages, align_down(first + shift, MIN_PAGE_BYTES),
                          align_up(at + shift, MIN_PAGE_BYTES));
        }
    }
    return pages;
}

static char *describe_cut(const struct core_file *core, const char *path)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s is cut off at byte %s of %s. It lacks ", path, COUNT_TEXT(core->size),
                    COUNT_TEXT(core->whole_size));
    uint64_t missing = 0, first = 0;
    FOR_EACH_IN (const struct core_segment, segment, core->segments) {
        if (!missing)
            first = segment->start + segment->present;
        missing += segment->dumped - segment->present;
    }
    if (missing)
        g_string_append_printf(text, "%s of memory from 0x%" PRIx64 " on", SIZE_TEXT(missing),
                               first);
    if (!missing || !core->threads->len)
        g_string_append_printf(text, "%snotes on its threads and files", missing ? ", and " : "");
    g_string_append(text,
                    ". Check `ulimit -c`, systemd's ExternalSizeMax and the free disk space.");
    return g_string_free(text, FALSE);
}

struct address_space *capture_core(const char *path, struct module_cache *modules,
                                   const char *const *symbol_paths, struct core_process *process,
                                   GPtrArray *problems, GError **error)
{
    struct core_file *core = core_file_open(path, error);
    if (!core)
        return NULL;
    if (core->whole_size > core->size)
        g_ptr_array_add(problems, describe_cut(core, path));
    if (core->is_damaged)
        g_ptr_array_add(
            problems, g_strdup_printf("%s has damaged headers or notes, which are ignored.", path));

    struct core_source *source = g_new(struct core_source, 1);
    *source = (struct core_source){core, core_modules_find(core, modules, symbol_paths, problems)};
    const struct core_module *program = NULL;
    FOR_EACH_IN (const struct core_module, module, source->modules)
        program = core->entry >= module->start && core->entry < module->end ? module : program;
    *process =
        (struct core_process){program ? program->path : NULL, core->name, core->command_line};

    struct address_space *space = address_space_new(&CORE_CLASS, source);
    space->pid = core->pid;
    space->page_bytes = core->page_bytes;
    space->is_cut_off = core->whole_size > core->size;
    space->regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    space->code = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    space->program = program ? program->module : NULL;
    space->pages = find_data(core);
    find_regions(space, core);
    FOR_EACH_IN (struct stopped_thread, thread, core->threads)
        registers_find_call(&thread->registers,
                            address_space_word(space, thread->registers.ip - SYSCALL_SIZE));
    g_array_append_vals(space->threads, core->threads->data, core->threads->len);
    space->doubt = core_doubt(core, source->modules);
    name_regions(space, core, program);
    space->start_stack = find_start_stack(space, source->modules);
    find_code_areas(space);
    return space;
}
