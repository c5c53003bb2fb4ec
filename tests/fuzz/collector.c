#include "tests/fuzz/collector.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "collect/ledgers/symbolizer_thread.h"
#include "collect/options/watch_spec.h"
#include "collect/probes/drivers/driver.h"
#include "process/cpython.h"
#include "process/procfs.h"
#include "process/recorder_blob.h"
#include "tests/fuzz/record_check.h"

__typeof__(symbolizer_thread_ask) __wrap_symbolizer_thread_ask;
__typeof__(symbolizer_thread_follow) __wrap_symbolizer_thread_follow;
__typeof__(symbolizer_thread_drop) __wrap_symbolizer_thread_drop;
__typeof__(node_identify) __wrap_node_identify;

/* A double: frames get no names. */
void __wrap_symbolizer_thread_ask(G_GNUC_UNUSED struct symbolizer_thread *symbolizer_thread,
                                  G_GNUC_UNUSED uint32_t frame,
                                  G_GNUC_UNUSED const struct module *module,
                                  G_GNUC_UNUSED uint64_t address)
{
}

/* A double: no perf map is read. The image's end frees it. */
void __wrap_symbolizer_thread_follow(G_GNUC_UNUSED struct symbolizer_thread *symbolizer_thread,
                                     G_GNUC_UNUSED struct generated_code *code)
{
}

void __wrap_symbolizer_thread_drop(G_GNUC_UNUSED struct symbolizer_thread *symbolizer_thread,
                                   struct generated_code *code)
{
    generated_code_free(code);
}

static const char *const MODULES[] = {"amdgpu", "i915", "xe", "virtio"};

/* A double for /sys, in which every driver has nodes. */
struct node __wrap_node_identify(uint64_t number)
{
    struct node node = {number % 8, .device = "drm:card0"};
    g_strlcpy(node.module, MODULES[number / 8 % G_N_ELEMENTS(MODULES)], sizeof node.module);
    return node;
}

uint64_t collector_node(const struct command *command)
{
    uint64_t module = G_N_ELEMENTS(MODULES) - 1;
    while (module && g_strcmp0(command->module, MODULES[module]))
        module--;
    return 8 * module + command->driver;
}

static const struct collect_options EVERYTHING = {
    .pid = 1,
    .layers = (1U << LAYER_COUNT) - 1,
    .events = EVENTS_ALLOC | EVENTS_FREE | EVENTS_LAUNCH | EVENTS_ACCESS | EVENTS_TRACEBACK,
    .levels = LEVEL_OP | LEVEL_KERNEL,
    .traces_access = true,
    .max_accesses = 16,
    .probes = (char *[]){"alloc:get,size=arg1,ptr=ret,layer=pool", "free:put,ptr=arg1", NULL},
};

const struct probe_table *collector_table(void)
{
    static const struct probe_table *table;
    return table = table ?: probe_table_new(&EVERYTHING, NULL);
}

static void add_code(struct collector *collector, bool has_python)
{
    static struct cpython python = {true, .runtime.layout.minor = 12, .evaluator = {{8, 16}}};
    static struct module module = {.id = 1, .python = &python};
    module.sites = module.sites ?: g_array_new(FALSE, FALSE, 1);
    module.file = blob_file();
    module.python = has_python ? &python : NULL;
    record_sink_write(&collector->record_sink, RECORD_MODULE, module, module.id, "python", "");
    GArray *code = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    g_array_append_vals(code, &(struct code_range){4, 64, .module = &module, .is_new = true}, 1);
    interpreter_set_code(collector->interpreter, IMAGE, code);
}

void collector_start(struct collector *collector, uint8_t settings)
{
    static struct session_writer *writer;
    static uint32_t cells[FILTER_CELLS], halt;
    static char *devices[] = {"cuda:1", NULL};
    *collector = (struct collector){EVERYTHING, .check = record_check_start()};
    struct collect_options *options = &collector->options;
    options->pid = settings & 1;
    options->deferred = settings & 2;
    options->capture =
        (struct capture_settings){settings & 4 ? 16 : 0, .sample_interval = settings & 8 ? 64 : 0};
    options->devices = settings & 16 ? devices : NULL;
    host_watch_parse("symbol=a", &options->host_watches, NULL);
    writer = writer ?: session_writer_unstored();
    record_sink_init(&collector->record_sink, writer);
    session_writer_set_tap(collector->record_sink.writer, collector->check);
    collector->interpreter =
        interpreter_new(&collector->record_sink, NULL, collector_table(), options);

    g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(struct region));
    g_array_append_vals(regions, &(struct region){PAGE_BYTES, 4 * PAGE_BYTES, .path = "[heap]"}, 1);
    interpreter_start_image(
        collector->interpreter,
        &(struct image_start){
            {IMAGE, .name = "", .path = "", .command_line = ""}, regions, PAGE_BYTES});
    interpreter_set_filter(collector->interpreter, IMAGE,
                           &(struct filter){cells, .trap_halt = &halt});
    add_code(collector, settings & 32);
    mkdir(SPOOL, 0700);
    interpreter_set_spool(collector->interpreter,
                          (struct spool_folder){open(SPOOL, O_RDONLY | O_CLOEXEC), -1});
}

void collector_finish(struct collector *collector)
{
    interpreter_end_image(collector->interpreter,
                          &(struct image_end_record){IMAGE, IMAGE_KILLED, .status = SIGABRT});
    interpreter_close(collector->interpreter);
    interpreter_free(collector->interpreter);
    record_sink_write_notes(&collector->record_sink);
    record_sink_clear(&collector->record_sink);
    record_check_finish(collector->check);
    g_array_unref(collector->options.host_watches);
}
