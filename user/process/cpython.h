/* The CPython interpreter in an executable or a library. Addresses are the file's own. */
#pragma once

#include "abi/control.h"
#include "abi/python_layout.h"
#include "binary/elf_file.h"

#define EVALUATOR_PARTS 4

struct cpython {
    bool is_alone;  /* the file is Python itself, not a program that has it built in */
    char *refusal;  /* what it is, if its frames cannot be read; the rest is then blank */
    uint64_t state; /* _PyRuntime */
    struct python_runtime runtime;
    /* The function that runs bytecode, and the parts that the compiler has split off it. */
    struct address_span evaluator[EVALUATOR_PARTS];
};

/* NULL if the file has none. */
struct cpython *cpython_find(struct elf_file *file);
void cpython_free(struct cpython *python);

static inline bool cpython_evaluates_at(const struct cpython *python, uint64_t address)
{
    bool is_inside = false;
    for (int i = 0; i < EVALUATOR_PARTS; i++)
        is_inside |= address - python->evaluator[i].start <
                     python->evaluator[i].end - python->evaluator[i].start;
    return is_inside;
}
