/* The hook on _Unwind_Find_FDE, through which libgcc's unwinder gets the rules for our code. */
#include "abi/recorder_memory.h"
#include "abi/unwind_index.h"
#include "unwind/cfi.h"

/* libgcc's struct dwarf_eh_bases. */
struct fde_bases {
    uint64_t text, data, function;
};

typedef const void *fde_finder(uint64_t address, struct fde_bases *bases);

const void *find_fde(uint64_t address, struct fde_bases *bases, uint64_t unused,
                     const struct recorder_site *site);

static __attribute__((noinline)) const void *search_area(const volatile struct indexed_area *area,
                                                         uint64_t address, struct fde_bases *bases)
{
    const struct cfi_source source = {.frames = (const uint8_t *)area->eh_frame,
                                      .frames_size = area->end - area->eh_frame,
                                      .frames_address = area->eh_frame};
    struct cfi_fde fde;
    for (uint64_t offset = 0; cfi_scan_fde(&source, &offset, &fde); offset = fde.next_offset) {
        if (address >= fde.start && address < fde.end) {
            *bases = (struct fde_bases){.function = fde.start};
            return source.frames + offset;
        }
    }
    return 0;
}

const void *find_fde(uint64_t address, struct fde_bases *bases, uint64_t unused,
                     const struct recorder_site *site)
{
    (void)unused;
    for (unsigned i = 0, count = unwind_index.count; i < count; i++) {
        const volatile struct indexed_area *area = &unwind_index.areas[i];
        if (address >= area->start && address < area->eh_frame)
            return search_area(area, address, bases);
    }
    return ((fde_finder *)site->original)(address, bases);
}
