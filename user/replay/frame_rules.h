/* What the user has said about which frames to name: --skip-frames and --own-code. */
#pragma once

#include "base/error.h"

/* All zero for none. */
struct frame_rules {
    char **skip_frames, **own_code; /* as typed */
    GPtrArray *skipped;             /* of GRegex */
};

/* Checks and converts what was typed. The error names the option. */
bool frame_rules_prepare(struct frame_rules *rules, GError **error);
void frame_rules_clear(struct frame_rules *rules);
#define OWNED_FRAME_RULES __attribute__((cleanup(frame_rules_clear))) struct frame_rules

/* These two take NULL for no rules. */
bool frame_rules_skip(const struct frame_rules *rules, const char *function);
/* Whether a source file or module is in one of the packages, libraries or folders named. */
bool frame_rules_own(const struct frame_rules *rules, const char *path);
