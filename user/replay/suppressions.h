/* The user's suppressions, in LeakSanitizer's format. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "replay/catalog.h"

struct suppressions;

struct suppressions *suppressions_new(void);
void suppressions_free(struct suppressions *suppressions);
DEFINE_OWNED(suppressions, suppressions_free)

/* Adds the patterns in a file's contents. An error names the line. */
bool suppressions_parse(struct suppressions *suppressions, const char *contents, size_t length,
                        GError **error);
/* The same for each of `paths`, which may be NULL. */
bool suppressions_load(struct suppressions *suppressions, char **paths, GError **error);
bool suppressions_match(const struct suppressions *suppressions, const char *text);
/* By stack id, whether a pattern matches a function, file or module of that stack. Free it. */
bool *suppressions_match_stacks(const struct suppressions *suppressions,
                                const struct catalog *catalog);
