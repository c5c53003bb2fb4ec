/* Functions that only pass a request for memory on, and so say nothing of who wanted it. */
#pragma once

#include <stdbool.h>

/* A library such as libcudart. */
bool is_device_runtime(const char *module);

/* These take demangled names, with or without return type and parameters. */
bool is_wrapper(const char *function);
/* The further wrappers of the pool, device and driver layers. `function` is NULL if nameless. */
bool is_accelerator_wrapper(const char *function, const char *module);
bool is_global_operator_new(const char *function);

/* In rising order of what a frame there tells the user. */
enum python_origin {
    PYTHON_LIBRARY,   /* the standard library, installed packages and memtrace's own */
    PYTHON_GENERATED, /* as by exec(); or python -c */
    PYTHON_OWN,
};

enum python_origin python_file_origin(const char *file);

/* Without return type, template arguments and parameters, for where room is short. Free it. */
char *function_short_name(const char *function);
