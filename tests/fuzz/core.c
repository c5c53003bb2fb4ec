/* A core file, through a whole snapshot. */
#include "snapshot/capture/core.h"

#include <elf.h>
#include <sys/procfs.h>

#include "machine/constants.h"
#include "snapshot/snapshot.h"
#include "tests/fuzz/fuzz.h"

#define LIBRARY_ADDRESS 0x10000
#define STACK_ADDRESS 0x70000
#define SEGMENTS 3

static void check_space(struct address_space *space)
{
    uint64_t end = 0;
    FOR_EACH_IN (const struct region, region, space->regions) {
        g_assert_true(region->start >= end && region->end > region->start && region->path);
        end = region->end;
        address_space_word(space, region->start);
        address_space_read(space, region->end - 8, (char[16]){0}, 16);
    }
    end = 0;
    FOR_EACH_IN (const struct code_range, range, space->code) {
        g_assert_true(range->start >= end && range->end > range->start);
        end = range->end;
    }
}

static void run(struct input input)
{
    input_save(input, "core");
    struct module_cache *modules = module_cache_new();
    g_autoptr(GPtrArray) problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    struct core_process process;
    struct address_space *space = capture_core("core", modules, NULL, &process, problems, &error);
    g_assert_true(!space != !error);
    if (space) {
        g_assert_true(space->doubt || !problems->len);
        check_space(space);
        OWNED(module_files) *files = module_files_new(NULL);
        struct snapshot_request request = {1, .trigger = SNAPSHOT_OF_CORE};
        snapshot_free(snapshot_take(space, files, &request, NULL));
        address_space_free(space);
    }
    module_cache_free(modules);
}

static void put_note(GString *notes, uint32_t type, const void *bytes, size_t size)
{
    Elf64_Nhdr header = {sizeof "CORE", size, type};
    g_string_append_len(notes, (const char *)&header, sizeof header);
    g_string_append_len(notes, "CORE\0\0\0", 8);
    g_string_append_len(notes, bytes, (gssize)size);
    g_string_append_len(notes, "\0\0\0", (gssize)(-size % 4));
}

static GString *notes_for(const char *library)
{
    GString *notes = g_string_new(NULL);
    struct elf_prstatus status = {.pr_pid = 7};
    ((struct thread_registers *)status.pr_reg)->sp = STACK_ADDRESS + 64;
    put_note(notes, NT_PRSTATUS, &status, sizeof status);
    struct elf_prpsinfo info = {.pr_pid = 7, .pr_fname = "app", .pr_psargs = "app -v"};
    put_note(notes, NT_PRPSINFO, &info, sizeof info);
    const uint64_t vector[] = {AT_ENTRY, LIBRARY_ADDRESS + 8, AT_RANDOM, STACK_ADDRESS, AT_NULL, 0};
    put_note(notes, NT_AUXV, vector, sizeof vector);
    const uint64_t second = LIBRARY_ADDRESS + PAGE_BYTES;
    const uint64_t ranges[] = {2, PAGE_BYTES, LIBRARY_ADDRESS,     second,
                               0, second,     second + PAGE_BYTES, 0};
    g_autoptr(GString) files = g_string_new_len((const char *)ranges, sizeof ranges);
    for (int i = 0; i < 2; i++)
        g_string_append_len(files, library, (gssize)strlen(library) + 1);
    put_note(notes, NT_FILE, files->str, files->len);
    put_note(notes, NT_FPREGSET, (char[512]){0}, 512);
    return notes;
}

/* As the kernel would write one: a library's first page, its data left out, and a stack. */
static void seed(char **files)
{
    g_autoptr(GString) notes = notes_for(files[0]), library = g_string_new(NULL);
    seed_put_file(library, files[0]);
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr parts[1 + SEGMENTS];
    } head = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_CORE,
         ELF_MACHINE,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_phnum = 1 + SEGMENTS},
        {{PT_NOTE, .p_offset = sizeof head, .p_filesz = notes->len}},
    };
    const uint64_t addresses[SEGMENTS] = {LIBRARY_ADDRESS, LIBRARY_ADDRESS + PAGE_BYTES,
                                          STACK_ADDRESS};
    for (uint64_t i = 0; i < SEGMENTS; i++)
        head.parts[1 + i] = (Elf64_Phdr){
            .p_type = PT_LOAD,
            .p_flags = PF_R | (i ? PF_W : PF_X),
            .p_offset = sizeof head + notes->len + (i ? PAGE_BYTES : 0),
            .p_vaddr = addresses[i],
            .p_filesz = i == 1 ? 0 : PAGE_BYTES,
            .p_memsz = PAGE_BYTES,
            .p_align = PAGE_BYTES,
        };
    g_autoptr(GString) core = g_string_new_len((const char *)&head, sizeof head);
    g_string_append_len(core, notes->str, (gssize)notes->len);
    g_string_append_len(core, library->str, PAGE_BYTES);
    g_string_append_len(core, (char[PAGE_BYTES]){0}, PAGE_BYTES);
    seed_add(core->str, core->len);
}

const struct fuzz_target core_target = {run, .seed = seed};
