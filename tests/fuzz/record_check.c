#include "tests/fuzz/record_check.h"

#include "replay/replay.h"
#include "session/fields.h"

struct record_check {
    struct replay *replay;
    GArray *locations;
    struct defined_ids written, read;
    struct buffer body;
};

static void check_record(void *state, const struct record *record)
{
    struct record_check *check = state;
    check->body.size = 0;
    fields_encode(record, &check->written, &check->body);
    struct cursor body = cursor_over(check->body.data, check->body.size);
    struct record read = {record->kind, .time = record->time};
    g_assert_true(fields_decode(body, &check->read, check->locations, &read));
    replay_feed(check->replay, &read);
}

struct record_tap record_check_start(void)
{
    struct record_check check = {replay_new(WHOLE_SESSION),
                                 g_array_new(FALSE, FALSE, sizeof(struct source_location)),
                                 NO_IDS_DEFINED, .read = NO_IDS_DEFINED};
    return (struct record_tap){check_record, .state = g_memdup2(&check, sizeof check)};
}

void record_check_finish(struct record_tap tap)
{
    struct record_check *check = tap.state;
    replay_free(check->replay);
    g_array_unref(check->locations);
    g_free(check->body.data);
    g_free(check);
}
