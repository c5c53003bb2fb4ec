#include "snapshot/model/descriptor.h"

#include "base/numbers.h"
#include "binary/elf_layout.h"
#include "machine/constants.h"
#include "machine/tls.h"

/* No version of glibc has a larger one. */
#define DESCRIPTOR_BYTES 0x940
/* Kept for the thread-local variables of libraries that are loaded later. */
#define TLS_SURPLUS (2 * KIB)
#define MAX_TLS_BYTES (1024 * MIB)
/* This bounds a search that is made at the end of every mapping which may be a stack. */
#define MAX_SEARCHED_BYTES (256 * KIB)

static const struct {
    uint64_t at, to;
} SELF_POINTERS[] = DESCRIPTOR_SELF_POINTERS;

static bool has_self_pointer(struct address_space *space, uint64_t address, size_t index)
{
    return address_space_word(space, address + SELF_POINTERS[index].at) ==
           address + SELF_POINTERS[index].to;
}

/* The highest of those that begin within `bytes` below `end`; or 0. */
static uint64_t search_below(struct address_space *space, uint64_t end, uint64_t bytes)
{
    for (uint64_t back = DESCRIPTOR_ALIGNMENT; back <= bytes && back < end;
         back += DESCRIPTOR_ALIGNMENT) {
        size_t found = 0;
        while (found < G_N_ELEMENTS(SELF_POINTERS) && has_self_pointer(space, end - back, found))
            found++;
        if (found == G_N_ELEMENTS(SELF_POINTERS))
            return end - back;
    }
    return 0;
}

uint64_t descriptor_of(struct address_space *space, const struct stopped_thread *thread)
{
    uint64_t pointer = thread->registers.thread_pointer;
    return TLS_IS_ABOVE_DESCRIPTOR ? search_below(space, pointer, DESCRIPTOR_BYTES) ?: pointer
                                   : pointer;
}

struct thread_layout thread_layout_of(struct address_space *space)
{
    uint64_t bytes = TLS_SURPLUS;
    FOR_EACH_IN (const struct loaded_module, module, space->modules) {
        const Elf64_Phdr *segment = elf_file_segment(module->file->elf, PT_TLS);
        bytes += segment
                     ? MIN(segment->p_memsz, MAX_TLS_BYTES) + MIN(segment->p_align, MAX_TLS_BYTES)
                     : 0;
    }
    struct thread_layout layout = {.above = DESCRIPTOR_BYTES};
    *(TLS_IS_ABOVE_DESCRIPTOR ? &layout.above : &layout.below) += bytes;
    FOR_EACH_IN (const struct stopped_thread, thread, space->threads)
        layout.thread_pointer =
            layout.thread_pointer
                ?: thread->registers.thread_pointer - descriptor_of(space, thread);
    return layout;
}

uint64_t descriptor_before(struct address_space *space, const struct thread_layout *layout,
                           uint64_t end)
{
    return search_below(space, end,
                        MIN(align_up(layout->above, MIN_PAGE_BYTES), MAX_SEARCHED_BYTES));
}

bool descriptor_stack(struct address_space *space, const struct thread_layout *layout,
                      uint64_t descriptor, struct address_span *block)
{
    uint64_t words[DESCRIPTOR_BYTES / 8];
    size_t count = MIN(sizeof words, align_up(descriptor + 1, MIN_PAGE_BYTES) - descriptor) / 8;
    if (address_space_read(space, descriptor, words, sizeof words))
        count = G_N_ELEMENTS(words);
    else if (!address_space_read(space, descriptor, words, count * 8))
        return false;
    if (!has_self_pointer(space, descriptor, 0))
        return false;
    /* Two of its words are the start and the size. */
    uint64_t reach = align_up(layout->above, MIN_PAGE_BYTES) + MIN_PAGE_BYTES;
    for (size_t i = 1; i + 1 < count; i++) {
        *block = (struct address_span){words[i], words[i] + words[i + 1]};
        if (block->start && block->start < descriptor && words[i + 1] >= MIN_STACK_BYTES &&
            block->end - descriptor < reach && region_at(space->regions, block->start))
            return true;
    }
    return false;
}
