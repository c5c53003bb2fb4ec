#include "code/branches.h"

#include <string.h>

#include "code/instruction.h"

bool branch_search_next(struct branch_search *search, struct branch *branch)
{
    uint32_t word;
    while (search->position + sizeof word <= search->size) {
        uint64_t address = search->address + search->position;
        memcpy(&word, search->bytes + search->position, sizeof word);
        search->position += sizeof word;
        struct instruction instruction;
        if (word_field(word, 26, 3) != 5) /* the class of branches and system instructions */
            continue;
        instruction_from_word(word, address, &instruction);
        if (instruction.target) {
            *branch = (struct branch){instruction.target, instruction.flow == FLOW_CALL};
            return true;
        }
    }
    return false;
}
