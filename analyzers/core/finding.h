/*
 * The findings of a report or a comparison: one list, which the summary, the page, FINDINGS and
 * `check` all read. Readers decide by its enums and figures, never by its text.
 */
#pragma once

#include "base/table.h"
#include "replay/call_stacks.h"

/* The most important first. */
enum finding_kind {
    FINDING_INCOMPLETE,
    FINDING_FAILURE,
    FINDING_CORRUPTION,
    FINDING_LEAK,
    FINDING_POSSIBLE_LEAK,
    FINDING_RANK,
    FINDING_WASTE,
    FINDING_UNTRACED,
    FINDING_PEAK,
    FINDING_LEFT,
    FINDING_OTHER,
    FINDING_RESIDENT,
    FINDING_NOTE,
};

/* The paragraph of the summary that it belongs to. Findings of one kind come in this order. */
enum finding_topic {
    TOPIC_COMPLETENESS = -1,
    TOPIC_ANALYSIS, /* the default: it opens the summary, and is listed in FINDINGS */
    TOPIC_FAILURE,
    TOPIC_RANKS,
    TOPIC_GROWTH,
    TOPIC_TOTALS,
    TOPIC_OVERHEADS,
    TOPIC_RESIDENT,
    TOPIC_PROCESS_TREE,
    TOPIC_OPERATORS, /* this and the next are in the order of enum launch_level */
    TOPIC_KERNELS,
    TOPIC_STACKS,
    TOPIC_NO_STACKS,
    TOPIC_NOTES,
};

/* What the session has too few of, in a finding that says why there is no verdict. */
enum missing_input {
    MISSING_NOTHING,
    MISSING_STEPS,
    MISSING_MARKS,
};

struct finding {
    enum finding_kind kind;
    enum finding_topic topic;
    enum missing_input missing;
    const struct ledger *ledger; /* with its layer, device and process; or NULL */
    uint32_t stack;              /* if there is a ledger */
    uint64_t bytes;              /* the amount that it is about; or 0 */
    struct printed_stack place;  /* blank if there is none */
    char *text;                  /* whole sentences */
    const char *brief;           /* one line for the summary: by default the place; or NULL */
};

#define FINDING_AT(findings, index) (&g_array_index(findings, struct finding, index))

GArray *findings_new(void);
/* Takes over the finding's `place`, and gives it its text. */
G_GNUC_PRINTF(3, 4)
void findings_add(GArray *findings, struct finding finding, const char *format, ...);
/* The same for one that is only a text. */
#define findings_add_text(findings, kind, topic, ...) \
    findings_add(findings, (struct finding){kind, topic, .ledger = NULL}, __VA_ARGS__)
/* The first of a topic; or NULL. */
const struct finding *findings_find(const GArray *findings, enum finding_topic topic);
/* The text of the first that lacks this input; or NULL. */
const char *findings_missing(const GArray *findings, enum missing_input missing);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Adds the table FINDINGS, if there is any of TOPIC_ANALYSIS. */
void findings_tabulate(const GArray *findings, const struct catalog *catalog, GPtrArray *tables);
/* Adds the page's `findings`: all of them, the most important first. */
void findings_tabulate_for_page(const GArray *findings, GPtrArray *tables);
