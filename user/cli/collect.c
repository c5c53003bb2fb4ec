#include "cli/collect.h"

#include "base/log.h"
#include "base/name_set.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "collect/collect.h"
#include "collect/engine/engine.h"
#include "collect/options/device_filter.h"
#include "collect/options/step_list.h"
#include "collect/options/tensor_watch.h"
#include "collect/options/watch_spec.h"
#include "session/analyses.h"
#include "session/layers.h"

#define DEFAULT_THRESHOLD KIB
#define SAMPLE_BUDGET 100000
#define DEFAULT_STACK_DEPTH 128
#define DEFAULT_MAX_ACCESSES 1000000
#define MAX_BUFFER (1024 * MIB)
#define MAX_SAMPLE_INTERVAL (1024 * MIB)

/* The options that take a value, in the order of --help. */
struct value_option {
    const char *name;
    char letter;
    const char *value_name, *help;
    bool (*convert)(const char *text, struct collect_options *options, GError **error);
};

static bool convert_trace(const char *text, struct collect_options *options, GError **error)
{
    enum {
        TRACE_ACCESS = 2
    };
    unsigned traced;
    if (!name_set_parse(text, (const char *const[]){"memory", "access", NULL}, &traced, error))
        return false;
    options->traces_access = traced & TRACE_ACCESS;
    return true;
}

static bool require_access_tracing(const struct collect_options *options, GError **error)
{
    return options->traces_access || failure(error, "it has no effect without --trace access");
}

static bool convert_max_accesses(const char *text, struct collect_options *options, GError **error)
{
    return require_access_tracing(options, error) &&
           parse_count(text, 1, INT64_MAX, &options->max_accesses, error);
}

static bool convert_allocated_by(const char *text, struct collect_options *options, GError **error)
{
    options->allocated_by = text;
    return require_access_tracing(options, error) &&
           (*text || failure(error, "the function's name is empty"));
}

static bool convert_threshold(const char *text, struct collect_options *options, GError **error)
{
    return parse_size(text, &options->capture.threshold, error);
}

static bool parse_bounded_size(const char *text, uint64_t most, uint64_t *size, GError **error)
{
    return parse_size(text, size, error) &&
           (*size <= most || failure(error, "'%s' is over the limit of %s", text, SIZE_TEXT(most)));
}

static bool convert_interval(const char *text, struct collect_options *options, GError **error)
{
    struct capture_settings *settings = &options->capture;
    if (!parse_bounded_size(text, MAX_SAMPLE_INTERVAL, &settings->sample_interval, error))
        return false;
    settings->sample_budget = 0;
    return true;
}

static bool convert_layers(const char *text, struct collect_options *options, GError **error)
{
    return layers_parse(text, &options->layers, error);
}

static bool convert_events(const char *text, struct collect_options *options, GError **error)
{
    if (!name_set_parse(text, EVENT_NAMES, &options->events, error))
        return false;
    options->events |=
        EVENTS_ALLOC | EVENTS_FREE | (options->events & EVENTS_ACCESS ? EVENTS_LAUNCH : 0);
    return true;
}

/* msMemScope also takes 0 for op and 1 for kernel. */
static bool convert_level(const char *text, struct collect_options *options, GError **error)
{
    return name_set_parse(text, (const char *const[]){"0", "1", NULL}, &options->levels, NULL) ||
           name_set_parse(text, LEVEL_NAMES, &options->levels, error);
}

/* After --events, to which it may add. */
static bool convert_analysis(const char *text, struct collect_options *options, GError **error)
{
    if (!name_set_parse(text, COLLECTED_ANALYSES, &options->analyses, error))
        return false;
    if (options->analyses & ANALYSIS_INEFFICIENT)
        options->events |= EVENTS_LAUNCH | EVENTS_ACCESS;
    return true;
}

static bool convert_steps(const char *text, struct collect_options *options, GError **error)
{
    options->steps_text = text;
    options->steps = step_list_parse(text, error);
    return options->steps;
}

static bool convert_mode(const char *text, struct collect_options *options, GError **error)
{
    options->deferred = !g_ascii_strcasecmp(text, "deferred");
    return options->deferred || !g_ascii_strcasecmp(text, "immediate") ||
           failure(error, "'%s' is neither immediate nor deferred", text);
}

static bool convert_watch(const char *text, struct collect_options *options, GError **error)
{
    if (host_watch_is_meant(text))
        return host_watch_parse(text, &options->host_watches, error);
    if (options->watch)
        return failure(error, "only one watch on tensors can be given");
    options->watch = text;
    return tensor_watch_check(text, error);
}

/* After --layers, from which it may take the host's. */
static bool convert_devices(const char *text, struct collect_options *options, GError **error)
{
    if (!device_filter_parse(text, &options->devices, error))
        return false;
    if (!device_filter_passes(options->devices, HOST_DEVICE))
        options->layers &= ~(1U << LAYER_HEAP | 1U << LAYER_MAPPING);
    return options->layers || failure(error, "none of --layers is on these devices; add cpu");
}

static bool convert_output(const char *text, struct collect_options *options, GError **error)
{
    options->output = text;
    return *text || failure(error, "the folder's name is empty");
}

bool parse_pid(const char *text, pid_t *pid, GError **error)
{
    uint64_t number;
    if (!parse_count(text, 1, INT32_MAX, &number, NULL))
        return failure(error, "'%s' is not a PID; give one number, as ps shows it", text);
    *pid = (pid_t)number;
    return true;
}

static bool convert_pid(const char *text, struct collect_options *options, GError **error)
{
    return parse_pid(text, &options->pid, error);
}

static bool convert_duration(const char *text, struct collect_options *options, GError **error)
{
    return parse_seconds(text, &options->duration, error) &&
           (options->duration || failure(error, "give more than 0 seconds"));
}

static bool convert_snapshot_period(const char *text, struct collect_options *options,
                                    GError **error)
{
    return parse_duration(text, &options->snapshot_period, error) &&
           (options->snapshot_period || failure(error, "give more than 0 seconds"));
}

static bool convert_engine(const char *text, struct collect_options *options, GError **error)
{
    options->engine = text;
    return engine_name_check(text, error);
}

static bool convert_frame_kind(char *text, struct capture_settings *settings, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(g_strstrip(text), ":", 2);
    bool is_python = *parts && !g_ascii_strcasecmp(g_strstrip(*parts), "python");
    if (!is_python && (!*parts || g_ascii_strcasecmp(*parts, "c") != 0))
        return failure(error, "'%s' is neither c[:DEPTH] nor python[:DEPTH]; give these, or none",
                       text);
    uint64_t depth = DEFAULT_STACK_DEPTH;
    if (parts[1] && !parse_count(g_strstrip(parts[1]), 1,
                                 is_python ? MAX_PYTHON_FRAMES : MAX_FRAMES, &depth, error))
        return false;
    *(is_python ? &settings->python_depth : &settings->stack_depth) = depth;
    return true;
}

static bool convert_call_stack(const char *text, struct collect_options *options, GError **error)
{
    options->capture.stack_depth = options->capture.python_depth = 0;
    if (!g_ascii_strcasecmp(text, "none"))
        return true;
    g_auto(GStrv) kinds = g_strsplit(text, ",", -1);
    for (char **kind = kinds; *kind; kind++)
        if (!convert_frame_kind(*kind, &options->capture, error))
            return false;
    return *kinds || failure(error, "give c, python, both or none");
}

static bool convert_buffer_size(const char *text, struct collect_options *options, GError **error)
{
    return parse_bounded_size(text, MAX_BUFFER, &options->buffer_size, error) &&
           (options->buffer_size || failure(error, "give more than 0 bytes"));
}

static bool convert_session_size(const char *text, struct collect_options *options, GError **error)
{
    return parse_size(text, &options->max_session_size, error);
}

/* Only the letter case tells 20 minutes from 20 megabytes. */
static bool convert_keep(const char *text, struct collect_options *options, GError **error)
{
    struct keep *keep = &options->keep;
    options->keep_text = text;
    g_autofree char *word = g_strstrip(g_strdup(text));
    bool has_unit = *word && !g_ascii_isdigit(word[strlen(word) - 1]);
    if (has_unit && !g_str_has_suffix(word, "M") && parse_duration(word, &keep->duration, NULL))
        return keep->duration >= MIN_KEEP_SECONDS * NS_PER_SECOND ||
               failure(error, "give at least %d s", MIN_KEEP_SECONDS);
    if (!has_unit || !parse_size(word, &keep->size, NULL))
        return failure(
            error, "'%s' is neither a size, such as 200M or 2G, nor a duration, such as 30m or 2h",
            text);
    return keep->size >= MIN_KEEP_SIZE ||
           failure(error, "give at least %s", SIZE_TEXT(MIN_KEEP_SIZE));
}

/* After --output. */
static bool convert_listen(const char *text, struct collect_options *options, GError **error)
{
    return listen_address_parse(text, &options->listen, error) &&
           (options->output || failure(error, "it needs a session; add -o DIR"));
}

static const struct value_option VALUE_OPTIONS[] = {
    {"pid", 'p', "PID", "Attach to a running process and its descendants", convert_pid},
    {"duration", 'd', "SECONDS", "Stop recording after this long", convert_duration},
    {"output", 'o', "DIR", "Make the session in this folder (.)", convert_output},
    {"output-dir", 0, "DIR", "The same as --output", convert_output},
    {"trace", 0, "LIST", "Of memory and access, which adds single loads and stores (memory)",
     convert_trace},
    {"max-accesses", 0, "N", "Record this many loads and stores at most (1000000)",
     convert_max_accesses},
    {"allocated-by", 0, "FUNCTION", "Trace accesses to its blocks, not to device buffers",
     convert_allocated_by},
    {"memory-threshold", 0, "SIZE", "Record heap blocks from this size; 0 for all (1024)",
     convert_threshold},
    {"sample-interval", 0, "SIZE",
     "Fix the mean bytes between samples of smaller blocks; 0 is off (adaptive)", convert_interval},
    {"layers", 0, "LIST", "Of heap, mapping, pool, device and driver (all)", convert_layers},
    {"events", 0, "LIST", "Of alloc, free, launch, access and traceback (alloc,free,launch)",
     convert_events},
    {"level", 0, "LIST", "Of op (PyTorch's operators) and kernel (kernel)", convert_level},
    {"analysis", 0, "LIST", "Of leaks, inefficient and decompose", convert_analysis},
    {"steps", 0, "LIST", "Record only in these steps, such as 2,5-7 (all)", convert_steps},
    {"collect-mode", 0, "MODE",
     "immediate or deferred, which waits for the program to say start (immediate)", convert_mode},
    {"device", 0, "LIST", "Record only these, such as cpu,cuda:1 (all)", convert_devices},
    {"call-stack", 0, "LIST",
     "Of c[:N], python[:N] and none: the frames to take (c:128,python:128)", convert_call_stack},
    {"snapshot-every", 0, "DURATION", "Also take a snapshot this often, such as 30s or 5m",
     convert_snapshot_period},
    {"listen", 0, "[HOST:]PORT",
     "Serve /metrics and /debug/pprof/heap; HOST is 127.0.0.1 if left out", convert_listen},
    {"engine", 0, "NAME", "auto, ptrace or uprobe (auto)", convert_engine},
    {"buffer-size", 0, "SIZE", "Room for events on their way, for each thread or CPU",
     convert_buffer_size},
    {"max-session-size", 0, "SIZE", "Stop recording at this size", convert_session_size},
    {"keep", 0, "SIZE|DURATION", "Keep only the newest events, such as 200M or 2h of them",
     convert_keep},
};

struct collect_command {
    char *values[G_N_ELEMENTS(VALUE_OPTIONS)];
    char **watches;
    gboolean allow_stop, no_inherit, no_snapshot, no_kprobes, as_root, start_paused,
        through_shutdown, handshake;
    char *command_line;
    struct collect_options options;
};

struct collect_command *collect_command_new(struct option_parser *parser, bool always_stores)
{
    struct collect_command *command = g_new0(struct collect_command, 1);
    command->options = (struct collect_options){
        .engine = "auto",
        .output = always_stores ? "." : NULL,
        .capture = {DEFAULT_THRESHOLD, 1, DEFAULT_STACK_DEPTH, DEFAULT_STACK_DEPTH, SAMPLE_BUDGET},
        .layers = ALL_LAYERS,
        .takes_snapshots = true,
        .events = EVENTS_ALLOC | EVENTS_FREE | EVENTS_LAUNCH,
        .levels = LEVEL_KERNEL,
        .max_accesses = DEFAULT_MAX_ACCESSES,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(VALUE_OPTIONS); i++) {
        const struct value_option *option = &VALUE_OPTIONS[i];
        GOptionEntry entry = VALUE_OPTION(option->name, option->letter, &command->values[i],
                                          option->value_name, option->help);
        if (option->letter == 'o' && !always_stores)
            entry.description = "Keep a session, in this folder";
        option_parser_add(parser, &entry, 1);
    }
    const GOptionEntry others[] = {
        REPEATED_OPTION("probe", 0, &command->options.probes, "SPEC",
                        "Trace an allocator of your own; can be repeated"),
        REPEATED_OPTION("watch", 0, &command->watches, "SPEC",
                        "Record writes to symbol=NAME, alloc=FUNCTION[,offset=N][,length=N] or "
                        "the tensors of [START[:OUTPUT]],END[,full-content]; can be repeated"),
        FLAG_OPTION("start-paused", 0, &command->start_paused,
                    "The same as --collect-mode deferred"),
        FLAG_OPTION("through-shutdown", 0, &command->through_shutdown,
                    "Count what Python frees as it shuts down"),
        FLAG_OPTION("no-inherit", 0, &command->no_inherit, "Leave child processes out"),
        FLAG_OPTION("allow-stop", 0, &command->allow_stop,
                    "Keep a process stopped for a snapshot if it cannot be copied"),
        FLAG_OPTION("no-snapshot", 0, &command->no_snapshot,
                    "Do not look for lost blocks and holders as each process ends"),
        FLAG_OPTION("no-kprobes", 0, &command->no_kprobes, "See ioctls in libc, not in the kernel"),
        FLAG_OPTION("as-root", 0, &command->as_root, "Under sudo, run the program as root"),
        {"handshake", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &command->handshake, NULL, NULL},
    };
    option_parser_add(parser, others, G_N_ELEMENTS(others));
    return command;
}

void collect_command_free(struct collect_command *command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(command->values); i++)
        g_free(command->values[i]);
    g_strfreev(command->watches);
    g_clear_pointer(&command->options.host_watches, g_array_unref);
    g_strfreev(command->options.probes);
    g_strfreev(command->options.devices);
    g_clear_pointer(&command->options.steps, g_array_unref);
    g_free(command->command_line);
    g_free(command);
}

static bool settle_snapshots(struct collect_command *command, GError **error)
{
    struct collect_options *options = &command->options;
    const char *obstacle = command->no_snapshot                    ? "with --no-snapshot"
                           : !options->takes_snapshots             ? "by this command"
                           : !(options->layers & 1U << LAYER_HEAP) ? "without the heap layer"
                                                                   : NULL;
    options->takes_snapshots = !obstacle;
    options->allows_stop = command->allow_stop;
    return !obstacle || !options->snapshot_period ||
           failure(error, "--snapshot-every: no snapshots are taken %s", obstacle);
}

bool collect_command_parse(struct collect_command *command, struct option_parser *parser,
                           char **argv, GError **error)
{
    struct collect_options *options = &command->options;
    char **operands = option_parser_run(parser, argv, error);
    if (!operands)
        return false;
    for (char **watch = command->watches; watch && *watch; watch++)
        if (!option_ok("--watch", convert_watch(*watch, options, error), error))
            return false;
    /* Only a recorded block can be watched. --memory-threshold overrides this. */
    if (host_watches_have_allocations(options->host_watches))
        options->capture.threshold = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(VALUE_OPTIONS); i++) {
        g_autofree char *name = g_strconcat("--", VALUE_OPTIONS[i].name, NULL);
        if (command->values[i] &&
            !option_ok(name, VALUE_OPTIONS[i].convert(command->values[i], options, error), error))
            return false;
    }
    if (*operands && options->pid)
        return failure(error, "give a program or -p PID, not both ('%s' was taken for a program)",
                       *operands);
    if (!*operands && !options->pid)
        return failure(error, "give a program to run, or -p PID; see 'memtrace %s --help'", *argv);

    if (!options->output && (options->max_session_size || options->watch || options->keep_text))
        return failure(error, "%s needs a session; add -o DIR",
                       options->watch       ? "--watch"
                       : options->keep_text ? "--keep"
                                            : "--max-session-size");
    if (options->keep_text && options->max_session_size)
        return failure(error, "give --keep, which drops the oldest events, or --max-session-size, "
                              "which stops the recording, not both");

    if (!settle_snapshots(command, error))
        return false;

    g_autofree char *words = g_strjoinv(" ", argv);
    options->command_line = command->command_line = g_strconcat("memtrace ", words, NULL);
    options->program = *operands ? operands : NULL;
    options->inherit = !command->no_inherit;
    options->no_kprobes = command->no_kprobes;
    options->through_shutdown = command->through_shutdown;
    options->handshake = command->handshake && options->pid;
    /* A program that starts its own collector is root if that is. */
    options->as_root = command->as_root || options->handshake;
    options->deferred |= command->start_paused;
    return true;
}

struct collect_options *collect_command_options(struct collect_command *command)
{
    return &command->options;
}

void print_session_path(const char *session)
{
    g_autofree char *path = text_printable(session);
    fprintf(stderr, "Generated data files path: %s\n", path);
}

int collect_command_run(struct collect_command *command, bool keeps_stdout, char **session)
{
    struct collect_result result;
    g_autoptr(GError) error = NULL;
    command->options.keeps_stdout = keeps_stdout;
    if (!collect_run(&command->options, &result, &error))
        log_error("%s", error->message);
    if (result.session)
        print_session_path(result.session);
    if (!error && session)
        *session = g_steal_pointer(&result.session);
    g_free(result.session);
    if (!error)
        return result.status;
    if (result.exec_errno)
        return result.exec_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return EXIT_OWN_FAILURE;
}

int collect_main(char **argv)
{
    OWNED(option_parser) *parser = option_parser_new(
        "collect", COLLECT_OPERANDS, "Records what a program allocates, into a session.");
    OWNED(collect_command) *command = collect_command_new(parser, true);
    g_autoptr(GError) error = NULL;
    if (!collect_command_parse(command, parser, argv, &error)) {
        log_error("%s", error->message);
        return EXIT_OWN_FAILURE;
    }
    return collect_command_run(command, false, NULL);
}
