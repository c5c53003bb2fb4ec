#include "code/jump_clues.h"

#define AUTIA1716 0xd503219f
#define AUTIB1716 0xd50321df

void jump_clues_note(struct jump_clues *clues, const struct instruction *instruction)
{
    uint32_t word = instruction->word;
    if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_CALL)
        return;
    if (word == AUTIA1716 || word == AUTIB1716) /* the address stays what it was */
        return;

    bool is_move = (word & 0xffe0ffe0) == 0xaa0003e0;
    unsigned from = word_field(word, is_move ? 16 : 5, 5);
    uint64_t value = clues->values[from], immediate = word_field(word, 10, 12);
    bool from_address = clues->contents[from] == CONTENT_ADDRESS;
    enum register_content content = CONTENT_UNKNOWN;
    if (is_move) {
        content = clues->contents[from];
    } else if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        content = CONTENT_ADDRESS;
        value = instruction->memory;
    } else if ((word & 0xffc00000) == 0x91000000 && from_address) { /* add xd, xn, #immediate */
        content = CONTENT_ADDRESS;
        value += immediate;
    } else if ((word & 0xffc00000) == 0xf9400000 && from_address) { /* ldr xd, [xn, #immediate] */
        content = CONTENT_LOADED;
        value += immediate * 8;
    } else if ((word & 0xff000000) == 0x8b000000) { /* add xd, xn, xm, shifted or extended */
        content = CONTENT_SUM;
    }

    for (unsigned i = 0; i < 32; i++)
        if (instruction->written >> i & 1)
            clues->contents[i] = CONTENT_UNKNOWN;
    if (content != CONTENT_UNKNOWN) {
        clues->contents[word_field(word, 0, 5)] = content;
        clues->values[word_field(word, 0, 5)] = value;
    }
}

/* A switch's table holds offsets within its function, so it need not be read. */
struct jump_source jump_clues_resolve(const struct jump_clues *clues,
                                      const struct instruction *jump)
{
    unsigned through = word_field(jump->word, 5, 5);
    enum register_content content = clues->contents[through];
    return (struct jump_source){.slot = content == CONTENT_LOADED ? clues->values[through] : 0,
                                .target = content == CONTENT_ADDRESS ? clues->values[through] : 0,
                                .is_relative = content == CONTENT_SUM};
}
