/*
 * Moves one instruction of a function elsewhere, to make room for a branch. It is the first, unless
 * that is one on which BTI lets a call land: bti, or one that signs the return address.
 */
#pragma once

#include "binary/elf_file.h"
#include "code/assembler.h"
#include "code/cfi_writer.h"
#include "code/instruction.h"

#define JUMP_SIZE 4
/* How far the hooks may lie from their functions. */
#define HOOK_REACH (BRANCH_REACH - (1 << 20))

struct prologue {
    uint64_t address; /* of the branch */
    uint8_t size;     /* of what is moved */
    uint32_t signing; /* the instruction before it, if that signs the return address; or 0 */
    uint32_t pushed;  /* how far the moved one lowers sp */
    struct instruction moved;
};

/* Fails, saying why, unless a branch can safely replace the function's start. `size` may be 0. */
struct prologue *prologue_new(struct elf_file *file, uint64_t address, uint64_t size,
                              GError **error);
void prologue_free(struct prologue *prologue);

/* Appends code that can be called in place of the function, whose file is at `bias`. */
void prologue_emit(const struct prologue *prologue, uint64_t bias, struct assembler *out,
                   struct cfi_writer *rules);

/* The branch that goes over a prologue at `address`. */
void jump_encode(uint8_t jump[JUMP_SIZE], uint64_t address, uint64_t target);
/* 0 if these bytes are no such branch. */
uint64_t jump_target(const uint8_t jump[JUMP_SIZE], uint64_t address);

/* A jump that reaches any hook, for a branch to lead to. It ends with the target's address. */
#define VENEER_SIZE 16
#define HAS_VENEERS true
void veneer_encode(uint8_t veneer[VENEER_SIZE], uint64_t target);
