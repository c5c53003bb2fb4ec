/*
 * An ELF file, read without trusting it. Addresses are the file's own virtual addresses.
 * All but the reference count is for one thread at a time, unless marked otherwise.
 */
#pragma once

#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct elf_file;

struct elf_function {
    const char *name; /* with no @version; lasts as long as the file */
    uint64_t address, size;
    bool is_local;
};

/*
 * Duplicates `fd`; `path` is only for names and messages. The error's code is 0 for a file that is
 * no 64-bit ELF file. It may be another processor's, as the symbols for a session may.
 */
struct elf_file *elf_file_open(int fd, const char *path, GError **error);
/* Fails, with code 0, unless its code is for this processor. */
bool elf_file_check_machine(const struct elf_file *file, GError **error);
/* From a copy of `bytes`, for the vDSO. */
struct elf_file *elf_file_from_memory(const void *bytes, size_t size, const char *name,
                                      GError **error);
struct elf_file *elf_file_ref(struct elf_file *file);
void elf_file_unref(struct elf_file *file);
DEFINE_OWNED(elf_file, elf_file_unref)

/* These five may be called from any thread. */
int elf_file_fd(const struct elf_file *file);
const char *elf_file_path(const struct elf_file *file);
const char *elf_file_build_id(const struct elf_file *file); /* lower-case hex, or empty */
const char *elf_file_soname(const struct elf_file *file);   /* or empty */
/* Whether it has been written to since it was opened, so that what is read may be of another. */
bool elf_file_has_changed(const struct elf_file *file);
/* After a pass over much of it: takes its pages out of memtrace's RSS. Pointers stay valid. */
void elf_file_drop_pages(const struct elf_file *file);
/* While it `keeps` them, a small file puts that off, as each pass would fault them in again. */
void elf_file_keep_pages(struct elf_file *file, bool keeps);

/* Whether it names a dynamic loader. */
bool elf_file_has_interpreter(const struct elf_file *file);
bool elf_file_needs(const struct elf_file *file, const char *soname);
/* Whether Go 1.13 or later made it. No probe sees Go's allocator, and its code has no .eh_frame. */
bool elf_file_is_go(const struct elf_file *file);

/*
 * Each defined STT_FUNC of .dynsym and .symtab, local ones too; one can come twice. A file with
 * no section headers still has its dynamic symbols read.
 */
typedef void elf_function_visitor(const struct elf_function *function, void *context);
void elf_file_each_function(struct elf_file *file, elf_function_visitor *visit, void *context);

/* The same for each STT_OBJECT. */
void elf_file_each_variable(struct elf_file *file, elf_function_visitor *visit, void *context);
/* The address of a variable that the file defines, in either table; or 0. */
uint64_t elf_file_variable(struct elf_file *file, const char *name);

/* From the start of its first loaded segment to the end of its last; empty if it has none. */
void elf_file_extent(const struct elf_file *file, uint64_t *start, uint64_t *end);
/* The same for those that are writable. */
void elf_file_data_extent(const struct elf_file *file, uint64_t *start, uint64_t *end);
/* The bytes at `address`, and how many follow in that segment; NULL outside the file. */
const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, size_t *available);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* Run-time address minus ELF address, given an executable mapping of `offset` at `start`. */
bool elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias);

/*
 * The symbol that the loader puts in the GOT slot at `slot`. Its address is 0 unless this file
 * defines it as a plain function.
 */
bool elf_file_import_at(struct elf_file *file, uint64_t slot, struct elf_function *import);
