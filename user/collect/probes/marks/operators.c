/* What the Python package announces of a framework's operators and tensors. */
#include "collect/probes/marks/marks.h"

static void enter_operator(struct books *books, const struct call *call,
                           const struct announced *said)
{
    g_auto(GStrv) words = g_strsplit(said->text ?: "", " ", 2);
    bool is_whole = g_strv_length(words) == 2;
    books_launch(books, call,
                 said->what == ANNOUNCE_OPERATOR ? LAUNCH_OPERATOR : LAUNCH_OPERATOR_END,
                 is_whole ? marks_keep_text(books, words[1]) : NULL,
                 (is_whole ? marks_keep_text(books, words[0]) : NULL) ?: HOST_DEVICE, 0);
}

static void enter_watch(struct books *books, const struct call *call, const struct announced *said)
{
    g_auto(GStrv) words = g_strsplit(said->text ?: "", " ", 3);
    guint64 kind;
    if (g_strv_length(words) != 3 ||
        !g_ascii_string_to_unsigned(words[0], 10, 0, WATCH_CHANGED_BEFORE, &kind, NULL)) {
        books_tally(books, NOTE_GAP, "A change to a watched tensor could not be read");
        return;
    }
    books_watch(
        books, call,
        (struct watch_record){
            .kind = kind, .address = said->id, .bytes = said->size, .checksum = said->detail},
        marks_keep_text(books, words[2]), *words[1] ? marks_keep_text(books, words[1]) : NULL);
}

void announced_operator_enter(struct books *books, const struct call *call,
                              const struct announced *said)
{
    switch (said->what) {
    case ANNOUNCE_ACCESS:
        books_touch(books, call, said->id, said->size, said->detail & (ACCESS_READ | ACCESS_WRITE));
        break;
    case ANNOUNCE_OWNER_SCOPE:
        books_label_from_now(books, call->thread, marks_keep_text(books, said->text));
        break;
    case ANNOUNCE_WATCH:
        enter_watch(books, call, said);
        break;
    case ANNOUNCE_GAP:
        books_tally(books, NOTE_GAP, "%s", said->text ?: "The Python package failed");
        break;
    default:
        enter_operator(books, call, said);
    }
}
