/*
 * Text that must fit one screen, at the terminal's width. Whatever is added is made inert for a
 * terminal.
 */
#pragma once

#include "analyzers/core/finding.h"
#include "base/units.h"

#define SCREEN_COLUMNS 100 /* where there is no terminal */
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

/* Text that wraps goes on at that indentation. */
#define SCREEN_SAME_INDENT (-1)
#define SCREEN_NO_WRAP (-2) /* it is cut at the right edge */

G_GNUC_PRINTF(4, 5)
void screen_hanging(struct screen *screen, enum importance importance, int indent,
                    const char *format, ...);
#define screen_line(screen, importance, ...) \
    screen_hanging(screen, importance, SCREEN_NO_WRAP, __VA_ARGS__)
#define screen_sentence(screen, importance, ...) \
    screen_hanging(screen, importance, SCREEN_SAME_INDENT, __VA_ARGS__)
/* What is added between these stays or goes as a whole. */
void screen_begin_block(struct screen *screen);
void screen_end_block(struct screen *screen);
/* Those of a topic that have no place, as essential sentences after `indent`. */
void screen_findings(struct screen *screen, const GArray *findings, enum finding_topic topic,
                     const char *indent);
/* An empty line, if text comes before and after it. */
void screen_gap(struct screen *screen);
void screen_print(struct screen *screen, FILE *stream);
