#include "process/code_areas.h"

#include <string.h>

#include "base/units.h"
#include "machine/constants.h"

bool code_area_begins(const struct code_area_header *header, uint64_t room)
{
    return !memcmp(header->magic, CODE_AREA_MAGIC, sizeof header->magic) &&
           header->size - 1 < room && header->size % PAGE_BYTES == 0;
}

GArray *code_areas_find(const struct tracee *tracee, const GArray *regions)
{
    GArray *areas = g_array_new(FALSE, FALSE, sizeof(struct code_area));
    for (guint i = 0; i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        /* The kernel joins neighbours, among them any that a killed memtrace left blank. */
        for (uint64_t at = region->start;
             region->executable && !*region->path && at < region->end;) {
            struct code_area_header header;
            if (!tracee_read(tracee, at, &header, sizeof header) || region->end - at > 16 * MIB)
                break;
            bool found = code_area_begins(&header, region->end - at);
            struct code_area area = {at, at + (found ? header.size : PAGE_BYTES)};
            if (found)
                g_array_append_val(areas, area);
            at = area.end;
        }
    }
    return areas;
}

bool code_areas_hold(const GArray *areas, uint64_t address)
{
    for (guint i = 0; areas && i < areas->len; i++) {
        const struct code_area *area = &g_array_index(areas, struct code_area, i);
        if (address >= area->start && address < area->end)
            return true;
    }
    return false;
}
