/* What an instruction does to the flow of control and to a call's state, on any processor. */
#pragma once

#include "machine/constants.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,          /* to `target`, or indirectly where that is 0 */
    FLOW_BRANCH,        /* to `target`, or on */
    FLOW_JUMP,          /* to `target` */
    FLOW_JUMP_INDIRECT, /* through a register or memory */
    FLOW_RETURN,
    FLOW_TRAP,
};

/* Bits for the registers that hold a call's state at entry. Arguments follow in their order, and
 * then the address of a large result. */
enum {
    REGISTER_STACK = 1 << 0,
    REGISTER_FRAME = 1 << 1, /* the frame pointer, and the link register if there is one */
    REGISTER_FIRST_ARGUMENT = 1 << 2,
    REGISTER_ALL = (REGISTER_FIRST_ARGUMENT << (REGISTER_ARGUMENTS + RESULT_ADDRESS_REGISTERS)) - 1,
};
