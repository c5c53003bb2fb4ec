/* ELF files for tests: the system's own, and ones built on the spot in a scratch folder. */
#pragma once

#include "binary/elf_file.h"

#define SYSTEM_LIBRARY(name) "/usr/lib/x86_64-linux-gnu/" name
#define MUSL "/lib/ld-musl-x86_64.so.1"

/* A checked fixture: the test runs in a new, empty folder. */
void binaries_enter_folder(void);
void binaries_remove_folder(void);

/* Runs a shell script with $1 set to `argument`. It must succeed. */
void binaries_run(const char *script, const char *argument);
void binaries_write(const char *path, const char *text);
struct elf_file *binaries_open(const char *path);
struct elf_function binaries_function(struct elf_file *file, const char *name);
