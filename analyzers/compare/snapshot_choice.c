#include "analyzers/compare/snapshot_choice.h"

#include "analyzers/core/registry.h"

extern const struct analyzer heap_snapshots_analyzer;

struct snapshot_choice {
    struct analysis_options options;
    struct analysis *analysis; /* in which the latest snapshot is the nearest so far */
    uint64_t moment;
    bool is_nearer; /* the snapshot whose records are being fed */
};

static uint64_t distance(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static void note_record(void *state, const struct replay *replay, const struct record *record)
{
    struct snapshot_choice *choice = state;
    if (record->kind == RECORD_HEAP_SNAPSHOT) {
        const struct heap_snapshot_record *head = &record->heap_snapshot;
        const struct heap_snapshot *best = snapshot_kept(choice->analysis, head->image, 0);
        choice->is_nearer = !best || distance(head->time, choice->moment) <=
                                         distance(best->head.time, choice->moment);
    }
    if (choice->is_nearer && record_belongs_to_snapshot(record->kind))
        heap_snapshots_analyzer.record(choice->analysis->heap_snapshots, replay, record);
}

struct snapshot_choice *snapshot_choice_start(struct replay *replay)
{
    struct snapshot_choice *choice = g_new0(struct snapshot_choice, 1);
    choice->analysis = analysis_new(replay, &choice->options);
    choice->moment = replay->window.to;
    heap_snapshots_analyzer.start(choice->analysis);
    replay->snapshot_window = WHOLE_SESSION;
    replay_observe(replay, (struct observer){.record = note_record, .state = choice});
    return choice;
}

void snapshot_choice_free(struct snapshot_choice *choice)
{
    analysis_free(choice->analysis);
    g_free(choice);
}

const struct heap_snapshot *snapshot_chosen(const struct snapshot_choice *choice, uint32_t image)
{
    return choice->moment == WHOLE_SESSION.to ? snapshot_in_use(choice->analysis, image)
                                              : snapshot_kept(choice->analysis, image, 0);
}
