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
/* Part of a language's runtime or standard library, though no wrapper. */
bool is_standard_function(const char *function);
/* A method outside Java's own library, as a perf map names it: "void app.Cache.fill(int)". */
bool is_own_java_method(const char *function);
/* One that loads a library, runs constructors or starts an interpreter. */
bool is_loading_function(const char *function);
bool starts_python(const char *function);
/* is_wrapper() takes core:: and alloc:: for Rust's, but C++ programs have such namespaces too. */
bool is_mistaken_for_rust(const char *function, const char *file);

/* Without return type, template arguments and parameters, for where room is short. Free it. */
char *function_short_name(const char *function);
