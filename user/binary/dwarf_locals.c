#include "binary/dwarf_locals.h"

#include <dwarf.h>

#define MAX_NESTING 64

struct search {
    const struct frame_access *frame;
    uint64_t address;
    bool has_base;
    uint64_t base; /* that DW_OP_fbreg counts from */
    GArray *pieces;
};

/* Compilers need no more than one value at a time to say where a pointer lies. */
static bool apply(const struct search *search, const Dwarf_Op *step, struct local_piece *piece)
{
    const struct frame_access *frame = search->frame;
    uint8_t atom = step->atom;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
        piece->is_in_memory = false;
        return frame->read_register(frame->context, atom - DW_OP_reg0, &piece->value);
    }
    bool is_known = true;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        is_known = frame->read_register(frame->context, atom - DW_OP_breg0, &piece->value);
        piece->value += step->number;
    } else if (atom == DW_OP_fbreg) {
        is_known = search->has_base;
        piece->value = search->base + step->number;
    } else if (atom == DW_OP_call_frame_cfa) {
        piece->value = frame->cfa;
    } else if (atom == DW_OP_plus_uconst) {
        piece->value += step->number;
    } else if (atom == DW_OP_deref) {
        piece->value = frame->read_word(frame->context, piece->value);
    } else {
        is_known = atom == DW_OP_stack_value;
        piece->is_in_memory = false;
    }
    return is_known;
}

static void add_pieces(struct search *search, Dwarf_Die *function, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count, first = 0;
    if (dwarf_getlocation_addr(dwarf_attr(die, name, &location), search->address, &steps, &count,
                               1) != 1)
        return;
    struct local_piece piece = {*die, *function, .is_in_memory = true};
    bool is_known = true;
    for (size_t i = 0; i <= count; i++) {
        if (i < count && steps[i].atom != DW_OP_piece && steps[i].atom != DW_OP_bit_piece) {
            is_known = is_known && apply(search, &steps[i], &piece);
            continue;
        }
        piece.size = i == count ? 0 : steps[i].number / (steps[i].atom == DW_OP_piece ? 1 : 8);
        if (is_known && i > first && (piece.size || i == count))
            g_array_append_val(search->pieces, piece);
        piece.offset += piece.size;
        piece.is_in_memory = is_known = true;
        first = i + 1;
    }
}

static void add_scope(struct search *search, Dwarf_Die *function, Dwarf_Die *scope, unsigned depth)
{
    Dwarf_Die die, inner = {0};
    if (depth > MAX_NESTING || dwarf_child(scope, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            add_pieces(search, function, &die, DW_AT_location);
        else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
                 dwarf_haspc(&die, search->address) > 0)
            inner = die;
    } while (!dwarf_siblingof(&die, &die));
    if (inner.addr)
        add_scope(search, dwarf_tag(&inner) == DW_TAG_lexical_block ? function : &inner, &inner,
                  depth + 1);
}

GArray *dwarf_locals_at(struct dwarf_index *index, uint64_t address,
                        const struct frame_access *frame)
{
    struct search search = {frame, .pieces = g_array_new(false, false, sizeof(struct local_piece))};
    struct split_unit function;
    if (!dwarf_index_function_at(index, address, &function))
        return search.pieces;
    search.address = address - function.bias;
    add_pieces(&search, &function.die, &function.die, DW_AT_frame_base);
    search.has_base = search.pieces->len == 1;
    if (search.has_base)
        search.base = g_array_index(search.pieces, struct local_piece, 0).value;
    g_array_set_size(search.pieces, 0);
    add_scope(&search, &function.die, &function.die, 0);
    return search.pieces;
}
