/* A script for `memtrace debug`, run on a process that waits and on the replay of the story. */
#include "debug/prompt.h"
#include "debug/code_breaks.h"
#include "debug/commands.h"
#include "debug/event_breaks.h"
#include "debug/event_spec.h"
#include "debug/inspection.h"
#include "replay/live.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/story.h"

/* The others steer a traced process, or start gdb. */
#define COMMANDS TEXTS("break", "blocks", "whois", "x", "image", "help")

__typeof__(event_breaks_add) __wrap_event_breaks_add;
__typeof__(code_breaks_add) __wrap_code_breaks_add;

/* Doubles, which set no breakpoint. */
bool __wrap_event_breaks_add(G_GNUC_UNUSED struct event_breaks *breaks, struct event_spec *spec,
                             G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    g_assert_true(spec->min_size <= spec->max_size);
    event_spec_free(spec);
    return true;
}

bool __wrap_code_breaks_add(G_GNUC_UNUSED struct code_breaks *breaks,
                            G_GNUC_UNUSED const char *place, G_GNUC_UNUSED GError **error)
{
    return true;
}

static void *start(G_GNUC_UNUSED void *unused)
{
    static const struct collect_options OPTIONS = {.layers = 1U << LAYER_HEAP};
    static struct debugger debugger = {&OPTIONS, .phase = PROGRAM_STOPPED, .image = 1,
                                       .event_address = 2, .event_bytes = 8};
    int input; /* it closes with this process, which ends that one */
    g_assert_true(g_spawn_async_with_pipes(NULL, (char *[]){"../sample-program", NULL}, NULL,
                                           G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &debugger.pid,
                                           &input, NULL, NULL, NULL));
    debugger.thread = debugger.pid;
    debugger.live = live_replay_new();
    debugger.symbol_paths = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    inspection_begin(&debugger);
    g_autoptr(GArray) story = story_records();
    struct replay *replay = live_replay_lock(debugger.live);
    for (struct record *record = (struct record *)story->data; record->kind != RECORD_IMAGE_END;)
        replay_feed(replay, record++);
    live_replay_unlock(debugger.live);
    return &debugger;
}

static bool is_allowed(const char *line)
{
    g_auto(GStrv) words = NULL;
    const struct debug_command *command =
        g_shell_parse_argv(line, NULL, &words, NULL) ? command_find(words[0], NULL) : NULL;
    return !command || (g_strv_contains(COMMANDS, command->name) && !strchr(line, '/'));
}

static void run(struct input input)
{
    static GOnce once = G_ONCE_INIT;
    struct debugger *debugger = g_once(&once, start, NULL);
    input_save(input, "script");
    OWNED(prompt) *prompt = prompt_new((char *[]){"script", NULL}, true, NULL);
    for (char *line, *origin; prompt && (line = prompt_read(prompt, &origin));) {
        g_autoptr(GError) error = NULL;
        if (is_allowed(line))
            g_assert_true(command_run_line(debugger, line, &error) == !error);
        g_free(line);
        g_free(origin);
    }
    g_ptr_array_set_size(debugger->symbol_paths, 0);
}

const struct fuzz_target prompt_target = {
    run, .texts = TEXTS("break alloc size >= 1.5 MiB and layer heap,pool in f(int), size<1G\n",
                        "b free $block\r\nb free size == 4k\r\nbreak live>1G layer=pool\r\n",
                        "break mark 'a *'\nbreak step 3\nbreak function a::b\nbreak a.c:12\n",
                        "\xef\xbb\xbfx *pointer+0x4 3 float16[]\nx &counter-1k string\n",
                        "x kernel float64\nx Py_Version int8\nx kernel 2 bfloat16\n# note\n",
                        "whois 0x1000\nwhois 3\nwhois counter\nblocks 2 pool\nhelp x\nblokcs\n",
                        "image add .\nimage load -f script -s 0x1000\n")};
