/* What the Python package announces of a framework's operators and tensors. */
#include "collect/probes/marks/marks.h"

static void enter_operator(struct device_state *state, const struct call *call,
                           const struct announced *said)
{
    g_auto(GStrv) words = g_strsplit(said->text ?: "", " ", 2);
    bool is_whole = g_strv_length(words) == 2;
    device_state_launch(state, call,
                        said->what == ANNOUNCE_OPERATOR ? LAUNCH_OPERATOR : LAUNCH_OPERATOR_END,
                        is_whole ? marks_keep_text(state, words[1]) : NULL,
                        (is_whole ? marks_keep_text(state, words[0]) : NULL) ?: HOST_DEVICE, 0);
}

static void enter_watch(struct device_state *state, const struct call *call,
                        const struct announced *said)
{
    g_auto(GStrv) words = g_strsplit(said->text ?: "", " ", 3);
    guint64 kind;
    if (g_strv_length(words) != 3 ||
        !g_ascii_string_to_unsigned(words[0], 10, 0, WATCH_CHANGED_BEFORE, &kind, NULL)) {
        device_state_tally(state, NOTE_GAP, "A change to a watched tensor could not be read");
        return;
    }
    device_state_watch(
        state, call,
        (struct watch_record){
            .kind = kind, .address = said->id, .bytes = said->size, .checksum = said->detail},
        marks_keep_text(state, words[2]), *words[1] ? marks_keep_text(state, words[1]) : NULL);
}

static void enter_tensor(struct device_state *state, const struct call *call,
                         const struct announced *said)
{
    g_auto(GStrv) words = g_strsplit(said->text ?: "", " ", 2);
    bool is_whole = g_strv_length(words) == 2 && said->detail < TENSOR_ROLES;
    const char *first = is_whole ? marks_keep_text(state, words[0]) : NULL;
    struct tensor_claim claim = {is_whole ? said->detail : TENSOR_NO_ROLE,
                                 .module_path = is_whole ? marks_keep_text(state, words[1]) : NULL,
                                 .address = said->id, .bytes = said->size};
    if (said->what == ANNOUNCE_TENSOR_SCOPE) {
        claim.operator_name = first;
        device_state_tensor_scope(state, call->thread, first ? &claim : NULL);
    } else if (is_whole) {
        claim.type = first;
        device_state_tensor(state, call->thread, claim);
    }
}

void announced_operator_enter(struct device_state *state, const struct call *call,
                              const struct announced *said)
{
    switch (said->what) {
    case ANNOUNCE_ACCESS:
        device_state_mem_access(state, call, said->id, said->size,
                                said->detail & (ACCESS_READ | ACCESS_WRITE));
        break;
    case ANNOUNCE_OWNER_SCOPE:
        device_state_label_from_now(state, call->thread, marks_keep_text(state, said->text));
        break;
    case ANNOUNCE_TENSOR_SCOPE:
    case ANNOUNCE_TENSOR:
        enter_tensor(state, call, said);
        break;
    case ANNOUNCE_WATCH:
        enter_watch(state, call, said);
        break;
    case ANNOUNCE_GAP:
        device_state_tally(state, NOTE_GAP, "%s", said->text ?: "The Python package failed");
        break;
    default:
        enter_operator(state, call, said);
    }
}
