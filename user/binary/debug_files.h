/*
 * Finds the files that hold a binary's debug information. Only regular files on this machine are
 * opened, and each is checked to belong to that build. Each function gives NULL if there is none.
 */
#pragma once

#include "binary/symbolizer.h"

/* By build ID, in debuginfod's cache too, and then by .gnu_debuglink. */
struct elf_file *debug_file_for(const struct elf_file *file, const struct debug_search *search);
/* The file of shared entries that dwz split off, named by .gnu_debugaltlink. */
struct elf_file *debug_file_shared_by(const struct elf_file *file,
                                      const struct debug_search *search);
/* A .dwo or .dwp file, which has no build ID. `folder` is where the compiler ran, or empty. */
typedef bool debug_file_test(struct elf_file *file, void *context);
struct elf_file *debug_file_split_from(const struct elf_file *file, const char *folder,
                                       const char *name, const struct debug_search *search,
                                       debug_file_test *test, void *context);
/* The symbols that Fedora and RHEL keep in .gnu_debugdata (MiniDebugInfo). */
struct elf_file *debug_file_embedded_in(const struct elf_file *file);
/* A module or else its debug file, as symbolizer_find() describes. */
struct elf_file *debug_file_find_module(const char *path, const char *build_id,
                                        const struct debug_search *search, bool *mismatch);
/* The module itself, or a copy in the symbol paths, that passes `test`. */
struct elf_file *debug_file_find_copy(const char *path, const struct debug_search *search,
                                      debug_file_test *test, void *context, bool *mismatch);

/* An ELF file that the user has named. */
struct elf_file *debug_file_open(const char *path, GError **error);
/* Whether it can be one of the symbol paths: a folder, or an ELF file. */
bool debug_path_check(const char *path, GError **error);
