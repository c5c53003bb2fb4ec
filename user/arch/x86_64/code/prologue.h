/* Moves the first instructions of a function elsewhere, to make room for a jump. */
#pragma once

#include <string.h>

#include "binary/elf_file.h"
#include "machine/constants.h"

#define JUMP_SIZE 5
/* How far the hooks may lie from their functions: half of a jump's reach, to leave the file's data
 * in it. */
#define HOOK_REACH (UINT64_C(1) << 30)
/* A moved call is a push of this size, and then a jump. */
#define MOVED_CALL_PUSH_SIZE 6

struct prologue {
    uint64_t address;
    uint8_t size; /* of what is moved; padding makes up the rest of the jump, if it is short */
    GArray *instructions;
};

/* Fails, saying why, unless a jump can safely replace the function's start. `size` may be 0. */
struct prologue *prologue_new(struct elf_file *file, uint64_t address, uint64_t size,
                              GError **error);
void prologue_free(struct prologue *prologue);

/*
 * Appends code that does what the prologue did and goes on in the function. `code` will lie at
 * `base`, within a jump's reach of the whole file at `bias`. `moved[i]` becomes the new address of
 * the instruction `i` bytes into the function, or 0.
 */
void prologue_emit(const struct prologue *prologue, uint64_t bias, GByteArray *code, uint64_t base,
                   uint64_t moved[JUMP_SIZE]);

/* The jump that goes over a prologue at `address`. */
void jump_encode(uint8_t jump[JUMP_SIZE], uint64_t address, uint64_t target);
/* 0 if these bytes are no such jump. */
uint64_t jump_target(const uint8_t jump[JUMP_SIZE], uint64_t address);

/* A jump that reaches any hook. It would not help, as moved instructions must reach their data. */
#define VENEER_SIZE 16
#define HAS_VENEERS false
static inline void veneer_encode(uint8_t veneer[VENEER_SIZE], G_GNUC_UNUSED uint64_t target)
{
    memset(veneer, BREAKPOINT, VENEER_SIZE);
}

/* Appends an instruction that ends in a 32-bit displacement to `target`. */
void x86_emit_relative(GByteArray *code, uint64_t base, const char *opcode, uint64_t target);
