/* The parts of an ELF file that only this folder and the code that decodes instructions need. */
#pragma once

#include <libelf.h>
#include <time.h>

#include "binary/elf_file.h"
#include "common/cursor.h"
#include "machine/constants.h"

struct elf_file {
    gatomicrefcount references;
    int fd;
    char *path, *build_id;
    const char *soname;
    bool is_go;
    uint16_t machine;
    Elf *elf;
    const uint8_t *image; /* mapped, so any byte may differ from one read to the next */
    size_t image_size;
    int keeps_pages; /* atomic */
    struct timespec modified;
    uint64_t entry;
    Elf64_Phdr *segments;
    size_t segment_count;
    GStringChunk *names; /* those that had a version cut off */
    GData *derived;      /* what other files work out once and keep */
};

/* The first segment of that type, or NULL. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
/* From `address` to the end of its segment; empty outside the file. */
struct cursor elf_file_cursor(const struct elf_file *file, uint64_t address);
/* The value of a tag in the dynamic segment, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, int64_t tag);
/* The dynamic string table. */
struct cursor elf_file_dynamic_strings(const struct elf_file *file);

/* These are empty or NULL where the file is damaged. */
const char *elf_string_at(struct cursor strings, uint64_t offset);
/* NULL too if the section has no contents in this file. */
Elf_Scn *elf_section_named(const struct elf_file *file, const char *name);
/* As stored, so perhaps compressed. */
struct cursor elf_section_bytes(const struct elf_file *file, Elf_Scn *section);

struct symbol_table {
    struct cursor symbols, strings;
};

/* .dynsym and .symtab; either may be empty. */
#define ELF_SYMBOL_TABLES 2
void elf_file_symbol_tables(struct elf_file *file,
                            struct symbol_table tables[static ELF_SYMBOL_TABLES]);
bool symbol_table_next(struct symbol_table *table, Elf64_Sym *symbol);

/* As elf_file_each_variable() for STT_TLS, whose address is an offset in the thread-local block. */
void elf_file_each_thread_local(struct elf_file *file, elf_function_visitor *visit, void *context);

/*
 * The first relocation of a type that is for one of the file's own thread-local variables: the GOT
 * slot, and the variable's offset in the thread-local block.
 */
bool elf_file_thread_local_slot(const struct elf_file *file, uint32_t type, uint64_t *slot,
                                uint64_t *offset);

/* A build ID as lower-case hex. Free it. */
char *elf_build_id_text(const uint8_t *bytes, size_t size);
