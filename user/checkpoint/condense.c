#include "checkpoint/condense.h"

#include "checkpoint/levels.h"
#include "checkpoint/retained.h"
#include "checkpoint/totals.h"

#define BYTES_PER_LEVEL 6 /* when compressed */

static void write_retained(struct output *output, const struct catalog *catalog,
                           const struct retained_record *kept)
{
    const struct module_map_record *map = &kept->record.module_map;
    /* The collector has forgotten the module, so the image has unloaded it. */
    if (kept->record.kind == RECORD_MODULE_MAP && !output_has(output, ID_MODULE, map->module) &&
        catalog_image(catalog, map->image)->end_time == UINT64_MAX)
        return;
    if (!output_write(output, kept->record) || !kept->results)
        return;
    for (guint i = 0; i < kept->results->len; i++)
        output_write(output, g_array_index(kept->results, struct record, i));
}

static void write_head(struct output *output, const struct replay *replay, uint64_t end_time)
{
    const struct catalog *catalog = &replay->catalog;
    struct checkpoint_record head = {
        end_time, catalog->checkpoint.lost_events + catalog->lost_events, catalog->process_count,
        catalog->checkpoint.steps + steps_finished(replay->steps)};
    output_write(output, (struct record){RECORD_CHECKPOINT, .checkpoint = head});
    output_begin(output);
}

bool condense(struct session_reader *reader, guint index, uint64_t history_bytes,
              struct session_writer *writer, GError **error)
{
    uint64_t end_time =
        g_array_index(session_reader_segments(reader), struct segment_file, index).start.time;
    OWNED(replay) *replay = replay_new(WHOLE_SESSION);
    OWNED(touched_blocks) *touched = touched_blocks_start(replay);
    OWNED(history) *history = history_new(replay, end_time);
    OWNED(retained) *retained = retained_new(replay, end_time);
    session_reader_end_before(reader, index);
    uint64_t position = 0;
    for (const struct record *record; (record = session_reader_next(reader));) {
        history_expect(history, record, ++position);
        replay_feed(replay, record);
        retained_feed(retained, record, position);
    }
    const char *damage;
    if (session_reader_state(reader, &damage) == SESSION_DAMAGED)
        return failure(error, "%s", damage);
    history_finish(history);
    touched_blocks_finish(touched, replay);

    g_autofree bool *is_kept = retained_choose_images(retained);
    g_autoptr(GPtrArray) records = retained_list(retained, is_kept);
    OWNED(levels) *levels = levels_new(replay, history, is_kept, history_bytes / BYTES_PER_LEVEL);
    OWNED(output) *output = output_new(writer, &replay->catalog, reader);
    write_head(output, replay, end_time);
    for (guint i = 0; i < records->len; i++) {
        const struct retained_record *kept = records->pdata[i];
        levels_write_until(levels, output, kept->position);
        write_retained(output, &replay->catalog, kept);
    }
    levels_write_until(levels, output, UINT64_MAX);
    totals_write(output, replay, touched, levels_holding_sites(levels), replay->time);
    output_end(output);
    return session_writer_flush(writer, error);
}
