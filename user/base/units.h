/* Sizes, counts and durations as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

/* 4096, 4k, 4KiB, 4 kB, 1.5G, in any letter case; k is 1024. */
bool parse_size(const char *text, uint64_t *bytes, GError **error);
bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count, GError **error);
/* 5, 0.25 or 5s. */
bool parse_seconds(const char *text, uint64_t *nanoseconds, GError **error);
/* The same, or 500ms, 5m, 2h or 1d. */
bool parse_duration(const char *text, uint64_t *nanoseconds, GError **error);

struct size_text {
    char text[24];
};

/* "1.5 MiB". The text lasts to the end of the calling expression. */
#define SIZE_TEXT(bytes) (format_size(bytes).text)
struct size_text format_size(uint64_t bytes);
/* The same, or "~1.5 MiB" for an estimate. */
#define ESTIMATE_TEXT(bytes, is_estimated) (format_estimate(bytes, is_estimated).text)
struct size_text format_estimate(uint64_t bytes, bool is_estimated);

/* CLOCK_MONOTONIC, which is also BPF's clock. */
uint64_t monotonic_ns(void);

struct count_text {
    char text[32];
};

/* "1,234,567". The text lasts to the end of the calling expression. */
#define COUNT_TEXT(count) (format_count(count).text)
struct count_text format_count(uint64_t count);
