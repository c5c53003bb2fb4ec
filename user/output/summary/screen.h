/* Text that must fit one screen. Whatever is added is made inert for a terminal. */
#pragma once

#include "analyzers/core/finding.h"
#include "base/units.h"

#define SCREEN_COLUMNS 100
#define SCREEN_LINES 28

/* When there are too many lines, the least important go, from the bottom up. */
enum importance {
    ESSENTIAL,
    USEFUL,
    EXTRA,
};

struct screen;

struct screen *screen_new(void);
void screen_free(struct screen *screen);
DEFINE_OWNED(screen, screen_free)

/* Wraps the text, with each line indented as the first. The last is cut at the right edge. */
G_GNUC_PRINTF(4, 5)
void screen_add(struct screen *screen, enum importance importance, unsigned max_lines,
                const char *format, ...);
#define screen_line(screen, importance, ...) screen_add(screen, importance, 1, __VA_ARGS__)
#define screen_sentence(screen, importance, ...) screen_add(screen, importance, 3, __VA_ARGS__)
/* Those of a topic that have no place, as essential sentences after `indent`. */
void screen_findings(struct screen *screen, const GArray *findings, enum finding_topic topic,
                     const char *indent);
void screen_gap(struct screen *screen);
void screen_print(struct screen *screen, FILE *stream);
