/* The protection key's register, and the registers in a signal's frame. */
#include <cpuid.h>
#include <stddef.h>

#include "trapper/trapper.h"

#define XSAVE_LEAF 0xd
#define XMM_OFFSET 160
#define SIZE_OFFSET 468
#define STATE_SIZE_OFFSET 480
#define USED_OFFSET 512

/* What xsave writes. A part that is not marked as used holds zeros, whatever is in its place. */
enum part {
    PART_XMM = 1,
    PART_YMM_HALVES,
    PART_MASKS = 5,
    PART_ZMM_HALVES,
    PART_HIGH_ZMM,
    PART_KEYS = 9,
    PARTS,
};

uint32_t registers_have_keys;
static bool has_parts; /* or else the frame has only what fxsave writes */
static uint32_t offsets[PARTS];

void registers_examine(void)
{
    uint32_t a, b, c, d;
    registers_have_keys = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (c & bit_OSPKE);
    has_parts = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_OSXSAVE);
    for (int part = PART_YMM_HALVES; has_parts && part < PARTS; part++)
        __cpuid_count(XSAVE_LEAF, part, a, offsets[part], c, d);
    offsets[PART_XMM] = XMM_OFFSET;
}

static uint32_t with_key(uint32_t rights, bool is_closed)
{
    return (rights & ~(3U << 2 * trapper.key)) | (uint32_t)is_closed
                                                     << (2 * trapper.key + trapper.is_for_watches);
}

void key_set(bool is_closed)
{
    if (!trapper.key)
        return;
    uint32_t rights, zero;
    __asm__ volatile("rdpkru" : "=a"(rights), "=d"(zero) : "c"(0));
    __asm__ volatile("wrpkru" : : "a"(with_key(rights, is_closed)), "c"(0), "d"(0) : "memory");
}

static uint64_t *used_parts(const struct context *context)
{
    return (uint64_t *)(context->extended + USED_OFFSET);
}

uint32_t key_set_in(struct context *context, bool is_closed)
{
    if (!trapper.key)
        return 0;
    uint32_t *place = (uint32_t *)(context->extended + offsets[PART_KEYS]);
    uint32_t rights = *used_parts(context) >> PART_KEYS & 1 ? *place : 0;
    *place = with_key(rights, is_closed);
    *used_parts(context) |= 1U << PART_KEYS;
    return rights & 3U << 2 * trapper.key;
}

static void read_part(const struct context *context, enum part part, unsigned index, void *to,
                      unsigned size)
{
    if (has_parts && *used_parts(context) >> part & 1)
        __builtin_memcpy(to, context->extended + offsets[part] + (uint64_t)index * size, size);
    else
        __builtin_memset(to, 0, size);
}

void registers_read(const struct context *context, struct trapped_state *state, bool with_vectors)
{
    const uint64_t first[] = {context->rax, context->rcx, context->rdx, context->rbx,
                              context->rsp, context->rbp, context->rsi, context->rdi};
    __builtin_memcpy(state->registers, first, sizeof first);
    __builtin_memcpy(state->registers + 8, (const char *)context + offsetof(struct context, r8),
                     sizeof first);
    read_part(context, PART_MASKS, 0, state->masks, sizeof state->masks);
    for (unsigned i = 0; with_vectors && i < 16; i++) {
        read_part(context, PART_XMM, i, state->vectors[i], 16);
        read_part(context, PART_YMM_HALVES, i, state->vectors[i] + 16, 16);
        read_part(context, PART_ZMM_HALVES, i, state->vectors[i] + 32, 32);
        read_part(context, PART_HIGH_ZMM, i, state->vectors[16 + i], 64);
    }
}

uint64_t registers_frame_size(const struct context *context)
{
    return context->extended - (const uint8_t *)context +
           *(const uint32_t *)(context->extended + SIZE_OFFSET);
}

void registers_copy(struct context *to, const struct context *from)
{
    uint8_t *extended = to->extended;
    __builtin_memcpy(extended, from->extended,
                     has_parts ? *(const uint32_t *)(from->extended + STATE_SIZE_OFFSET)
                               : USED_OFFSET);
    *to = *from;
    to->extended = extended;
}
