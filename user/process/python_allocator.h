/*
 * The functions behind CPython's PyMem_Malloc and PyObject_Malloc: pymalloc's, or in a
 * free-threaded build mimalloc's. They are found in the file's data, so it may be stripped.
 * Addresses are the file's own.
 */
#pragma once

#include "binary/elf_file.h"

/* In the order of a PyMemAllocatorEx. Each takes a context before the usual arguments. */
enum python_function {
    PYTHON_MALLOC,
    PYTHON_CALLOC,
    PYTHON_REALLOC,
    PYTHON_FREE,
    PYTHON_FUNCTIONS,
};

/* The MEM and OBJ domains. RAW is malloc. */
#define PYTHON_DOMAINS 2

struct python_domain {
    uint64_t functions[PYTHON_FUNCTIONS]; /* two domains may have the same */
    /* Of the pointers through which they are called; 0 if debug hooks are the build's default. */
    uint64_t pointers;
    uint64_t debug_pointers; /* those through which the debug hooks call them */
};

/* False if the file has none, or is a build that passes everything to malloc. */
bool python_allocator_find(struct elf_file *file, struct python_domain domains[PYTHON_DOMAINS]);
