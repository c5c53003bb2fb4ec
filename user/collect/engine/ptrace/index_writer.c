#include "collect/engine/ptrace/index_writer.h"

#include <string.h>

#include "base/arrays.h"
#include "code/frame_marker.h"
#include "process/recorder_blob.h"

/* The vDSO has few symbols that could mislead. None of these goes away. */
static uint64_t find_marker(const struct tracee *tracee, enum rule_kind kind)
{
    static const char *const SONAMES[] = {"linux-vdso.*", "ld-*", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(SONAMES); i++) {
        FOR_EACH_IN (const struct code_range, range, tracee->code) {
            struct elf_file *file = range->module ? range->module->file : NULL;
            if (!file || !g_pattern_match_simple(SONAMES[i], elf_file_soname(file)) ||
                (!*SONAMES[i] && tracee_has_loader(tracee)))
                continue;
            uint64_t marker = frame_marker_find(file, kind);
            if (marker)
                return marker + range->bias;
        }
    }
    return 0;
}

uint64_t unwind_index_start(const struct tracee *tracee, uint64_t recorder)
{
    struct blob blob = blob_get();
    uint64_t index = recorder + blob.size;
    struct frame_markers markers = {find_marker(tracee, RULE_SP),
                                    FRAME_RECORD_IS_AT_TOP ? find_marker(tracee, RULE_BP) : 0};
    unwind_index_add(tracee, recorder,
                     (struct indexed_area){recorder, recorder + blob.directory->eh_frame, index});
    tracee_write(tracee, index + offsetof(struct unwind_index, markers), &markers, sizeof markers);
    return markers.call;
}

void unwind_index_add(const struct tracee *tracee, uint64_t recorder, struct indexed_area area)
{
    uint64_t address = recorder + blob_get().size;
    uint64_t areas = address + offsetof(struct unwind_index, areas);
    uint64_t count_address = address + offsetof(struct unwind_index, count);
    struct unwind_index index;
    /* No further than it is used, as a read would make the rest resident. */
    if (!tracee_read(tracee, count_address, &index.count, sizeof index.count) ||
        (index.count && !tracee_read(tracee, areas, index.areas, index.count * sizeof area)))
        return;
    for (unsigned i = 0; i < index.count; i++)
        if (!memcmp(&index.areas[i], &area, sizeof area))
            return;
    if (index.count < MAX_INDEXED_AREAS &&
        tracee_write(tracee, areas + index.count * sizeof area, &area, sizeof area))
        tracee_write(tracee, count_address, &(uint8_t){index.count + 1}, sizeof index.count);
}
