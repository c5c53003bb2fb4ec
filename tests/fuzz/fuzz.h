/*
 * A target gives any bytes to a parser, and asserts what its header pending releases. To add one,
 * define NAME_target, and list NAME here and in fuzz.mk. Targets may write in the current folder.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#define FUZZ_TARGETS(X) \
    X(session) X(report) X(csv) X(suppressions) X(options) X(prompt) X(names) X(proc) X(elf) \
    X(cubin) X(code) X(access) X(cfi) X(python) X(events) X(ring) X(spool) X(perf_map) X(split_dwarf) \
    X(core) X(glibc_heap) X(types) X(python_heap) X(segments)
/* clang-format on */

struct input {
    const uint8_t *bytes;
    size_t size;
};

struct fuzz_target {
    void (*run)(struct input input);
    /* Calls seed_add(). `files` are those that fuzz.mk names. */
    void (*seed)(char **files);
    const char *const *texts; /* further seeds, ending in NULL */
};

#define DECLARE_TARGET(name) extern const struct fuzz_target name##_target;
FUZZ_TARGETS(DECLARE_TARGET)

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Unlike a length, this lets a piece of an input grow or shrink and leave the others sound. */
#define SEPARATOR "<|>"

/* Takes all up to the next separator. False at the end. */
bool input_piece(struct input *input, struct input *piece);
/* Past the end, these yield zeros. */
void input_copy(struct input *input, void *to, size_t size);
uint8_t input_byte(struct input *input);
/* Most are one byte, so that addresses and handles often match. */
uint64_t input_number(struct input *input);
/* The rest, with a NUL after it. Free it. */
char *input_text(struct input input);
void input_save(struct input input, const char *path);

void seed_add(const void *bytes, size_t size);
/* Seeds that are the files as they stand. */
void seed_files(char **files);
/* For input_number(). */
void seed_put_number(GString *seed, uint64_t number);
void seed_put_file(GString *seed, const char *path);
