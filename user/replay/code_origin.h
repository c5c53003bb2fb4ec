/* Whose code a file holds, judged by its path alone, as a session may come from another machine. */
#pragma once

#include <stdbool.h>

/* In rising order of what a frame there tells the user. */
enum code_origin {
    ORIGIN_STANDARD,  /* a language's standard library or runtime, and memtrace's own package */
    ORIGIN_LIBRARY,   /* an installed package or header */
    ORIGIN_GENERATED, /* by Python's exec(), or given to python -c */
    ORIGIN_OWN,
};

enum code_origin python_file_origin(const char *file);
/* For the source file of any other frame. */
enum code_origin source_file_origin(const char *file);
/* Whether a module is a shared library in one of the system's library folders. */
bool is_system_library(const char *path);
/* Whether a program or library lies where the system's packages put theirs. */
bool is_system_file(const char *path);
/* The part of a path that begins with its package's name; or else the file's own name. */
const char *installed_name(const char *path);

bool is_import_machinery(const char *python_file);
bool is_dynamic_loader(const char *module_name);
