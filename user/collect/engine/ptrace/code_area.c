#include "collect/engine/ptrace/code_area.h"

#include <string.h>

#include "base/units.h"
#include "code/prologue.h"

#define LOWEST_ADDRESS (64 * KIB)

static bool is_in_reach(uint64_t address, const struct address_span *near)
{
    return !near || (address + HOOK_REACH > near->end && address < near->start + HOOK_REACH);
}

/* The nearest gap below, or else above; never where the heap or the stack is going to grow. */
static uint64_t choose_address(const struct tracee *tracee, const struct address_span *near,
                               uint64_t size)
{
    g_autoptr(GArray) regions = near ? tracee_regions(tracee) : NULL;
    uint64_t chosen = 0, gap_start = LOWEST_ADDRESS;
    for (guint i = 0; regions && i < regions->len; i++) {
        const struct region *region = &g_array_index(regions, struct region, i);
        bool below = region->start <= near->start;
        bool under_stack = !strcmp(region->path, "[stack]");
        uint64_t address = under_stack ? gap_start : region->start - size;
        if (region->start >= gap_start + size + (under_stack ? 64 * MIB : 0) &&
            is_in_reach(address, near) && (below || !chosen))
            chosen = address;
        gap_start = MAX(gap_start, region->end);
    }
    return chosen;
}

static GByteArray *generate_at(uint64_t base, code_generator *generate, void *context)
{
    GByteArray *code = g_byte_array_new();
    g_byte_array_set_size(code, sizeof(struct code_area_header));
    size_t data_size = generate(code, base, context);
    struct code_area_header header = {.size = PAGE_CEILING(code->len + data_size)};
    memcpy(header.magic, CODE_AREA_MAGIC, sizeof header.magic);
    memcpy(code->data, &header, sizeof header);
    return code;
}

static uint64_t size_of(const GByteArray *code)
{
    return ((const struct code_area_header *)code->data)->size;
}

static bool is_present(const struct tracee *tracee, uint64_t base, code_generator *generate,
                       void *context)
{
    g_autoptr(GByteArray) code = generate_at(base, generate, context);
    g_autofree uint8_t *present = g_malloc(code->len);
    return tracee_read(tracee, base, present, code->len) && !memcmp(present, code->data, code->len);
}

static bool add_area(const struct tracee *tracee, GArray *areas, uint64_t base,
                     const GByteArray *code, GError **error)
{
    if (!tracee_write(tracee, base, code->data, code->len))
        return failure_errno(error, "cannot write to its memory");
    struct code_area area = {base, base + size_of(code)};
    g_array_append_val(areas, area);
    return true;
}

bool code_area_provide(const struct tracee *tracee, struct injection *injection, GArray *areas,
                       struct code_area *spare, const struct address_span *near,
                       code_generator *generate, void *context, GError **error)
{
    uint64_t base = is_in_reach(spare->start, near) ? spare->start : 0;
    g_autoptr(GByteArray) trial = generate_at(base, generate, context);
    uint64_t size = size_of(trial);
    if (base && size <= spare->end - base) {
        spare->start += size;
        return add_area(tracee, areas, base, trial, error);
    }
    for (guint i = 0; i < areas->len; i++) {
        const struct code_area *area = &g_array_index(areas, struct code_area, i);
        if (area->end - area->start == size && is_in_reach(area->start, near) &&
            is_present(tracee, area->start, generate, context))
            return true;
    }

    if (!injection_map_code(injection, choose_address(tracee, near, size), size, &base, error))
        return false;
    if (!is_in_reach(base, near)) {
        injection_unmap(injection, base, size);
        return failure(error, "there is no free address near it for its hooks");
    }
    g_autoptr(GByteArray) code = generate_at(base, generate, context);
    return add_area(tracee, areas, base, code, error);
}
