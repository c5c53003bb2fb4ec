/*
 * The findings of a report or a comparison: one list, which the summary, the page, FINDINGS and
 * `check` all read. Readers decide by its enums and figures, never by its text.
 */
#pragma once

#include "base/table.h"
#include "replay/call_stacks.h"

/* The most important first; see findings_rank(). */
enum finding_kind {
    FINDING_INCOMPLETE,
    FINDING_OOM_KILL,
    FINDING_FAILURE,
    FINDING_CORRUPTION,
    /* Claims of a leak. They rank together, by weight. */
    FINDING_STEP_LEAK,
    FINDING_MARK_LEAK,
    FINDING_LOST,
    FINDING_GROWING,
    FINDING_NEARS_LIMIT,
    FINDING_RANK,
    FINDING_WASTE,
    /* Where the memory is. These rank together too. */
    FINDING_PEAK,
    FINDING_HOLDER,
    FINDING_ALLOCATOR,
    FINDING_UNTRACED,
    FINDING_COPY_ON_WRITE,
    FINDING_LEFT,
    FINDING_OTHER,
    FINDING_NO_LEAK, /* it is withdrawn if any finding claims a leak that grows */
    FINDING_RESIDENT,
    FINDING_NOTE,
};

static inline bool finding_claims_leak(enum finding_kind kind)
{
    return kind >= FINDING_STEP_LEAK && kind <= FINDING_GROWING;
}

/* The paragraph of the summary that it belongs to. */
enum finding_topic {
    TOPIC_COMPLETENESS = -1,
    TOPIC_ANALYSIS, /* the default: it is in the summary's list, and in FINDINGS */
    TOPIC_FAILURE,  /* the same, but the summary has more to show of it */
    TOPIC_RANKS,
    TOPIC_VERDICT,
    TOPIC_TOTALS,
    TOPIC_OVERHEADS,
    TOPIC_RESIDENT,
    TOPIC_OPERATORS, /* this and the next are in the order of enum launch_level */
    TOPIC_KERNELS,
    TOPIC_STACKS,
    TOPIC_NOTES,
};

/* What the session lacks, in a finding that says so. */
enum missing_input {
    MISSING_NOTHING,
    MISSING_STEPS,
    MISSING_MARKS,
    MISSING_START, /* the blocks from before an attach, which nothing claims to cover */
};

/* Findings that each give one source line's share of the same amount. */
struct finding_group {
    const char *headline;
    uint64_t bytes;
    uint64_t repeated_bytes; /* of lines whose finding is in an earlier group */
    unsigned lines;          /* that have a share, with or without a finding */
    const char *remark;      /* or NULL */
    bool is_minor;           /* it tells little beside the others */
};

/* Most of the tensors that a finding is about. Each text may be NULL. */
struct finding_tensors {
    const char *module_path, *operator_name, *type;
    const char *phrase; /* "8 tensors from aten::addmm: float32[8,32,512] in blocks.2.up" */
};

struct finding {
    enum finding_kind kind;
    enum finding_topic topic;
    enum missing_input missing;
    const char *analysis;        /* the name of the one that made it; or NULL */
    const struct ledger *ledger; /* with its layer, device and process; or NULL */
    uint32_t stack;              /* if there is a ledger */
    uint32_t image;              /* if there is no ledger; or 0 */
    uint64_t bytes;              /* the amount that it is about; or 0 */
    uint64_t bytes_per_second;   /* or 0 */
    bool is_estimated;
    uint64_t weight;                      /* for its rank; if 0, its bytes */
    const struct finding_group *group;    /* or NULL */
    struct printed_stack place;           /* blank if there is none */
    char *text;                           /* whole sentences */
    const char *held_by;                  /* or NULL */
    const struct heap_snapshot *snapshot; /* with `held_by`: where that was seen, */
    uint32_t holder;                      /* and the holder's number there */
    const char *no_holder;                /* why a leak has none, as a phrase; or NULL */
    uint32_t story;                       /* the same for the leaks that have one holder; or 0 */
    struct finding_tensors tensors;
    /* For the summary. Each may be NULL. */
    const char *brief;   /* takes the place of `text`, after the kind's label */
    const char *callers; /* FUNCTION and those that called it, in about one line */
};

#define FINDING_AT(findings, index) (&g_array_index(findings, struct finding, index))

GArray *findings_new(void);
/* Takes over the finding's `place`, and gives it its text. */
G_GNUC_PRINTF(3, 4)
void findings_add(GArray *findings, struct finding finding, const char *format, ...);
/* The same for one that is only a text. */
#define findings_add_text(findings, kind, topic, ...) \
    findings_add(findings, (struct finding){kind, topic, .ledger = NULL}, __VA_ARGS__)
/* Puts the most important first. Those that rank alike keep their order. */
void findings_rank(GArray *findings);
/* Whether both name one source line. */
bool findings_share_line(const struct finding *a, const struct finding *b);
/* Its KIND. */
const char *finding_kind_name(const struct finding *finding);
/* "Growing"; NULL for a kind that is only a remark. */
const char *finding_label(const struct finding *finding);
/* "held by server->seen_ids", or why nothing is known to hold it; or NULL. Free it. */
char *finding_holder_phrase(const struct finding *finding);
/* The first of a topic; or NULL. */
const struct finding *findings_find(const GArray *findings, enum finding_topic topic);
/* The text of the first that lacks this input; or NULL. */
const char *findings_missing(const GArray *findings, enum missing_input missing);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Whether FINDINGS lists it. */
static inline bool finding_has_row(const struct finding *finding)
{
    return finding->topic >= TOPIC_ANALYSIS && finding->topic <= TOPIC_RANKS;
}

/* Adds the table FINDINGS. */
void findings_tabulate(const GArray *findings, const struct catalog *catalog, GPtrArray *tables);
