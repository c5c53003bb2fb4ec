/* What the Sanitizer library's double has in place of CUDA's own entry points and of a GPU. */
#pragma once

#include <sanitizer.h>

struct double_index {
    unsigned x, y, z;
};

extern struct double_index threadIdx, blockIdx;

/* As cuInit does, it loads the tool. The Sanitizer function named `failing` will always fail. */
void double_start(const char *failing);
void double_load_module(const char *cubin, size_t size);
/* The kernel runs when its stream is next waited for. */
void double_launch(const char *name, void (*kernel)(void));
void double_launch_graph(void);
/* For a kernel: the instruction at `offset` calls its patch, if it has one. */
void double_access(Sanitizer_InstructionId instruction, uint64_t offset, uint64_t address,
                   uint32_t flags);
int double_is_patched(void);
