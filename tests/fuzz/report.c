/*
 * Sessions and CSV files of events, through the commands that read them: the replay, every
 * analyzer, and every output. The first byte picks the command.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/allocation_guard.h"
#include "cli/commands.h"
#include "cli/report.h"
#include "session/fields.h"
#include "session/format.h"
#include "session/reader.h"
#include "session/writer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/story.h"
#include "tests/unit/session_sample.h"

#define OUTPUT "exported"
#define MAX_SEED (32 * KIB)

__typeof__(allocation_guard_on) __wrap_allocation_guard_on;

/* A double: the guard's malloc would take the sanitizer's place. */
void __wrap_allocation_guard_on(G_GNUC_UNUSED int exit_status)
{
}

static const struct command {
    int (*main)(char **argv);
    const char *line; /* the input is its last word */
} COMMANDS[] = {
    {report_main, "report -i"},
    {report_main, "report --json --cutoff=1 --idle-threshold=1 --leak-marks=batch -i"},
    {report_main, "report --print-only --from=batch --to=0.3 --skip-frames=main -i"},
    {check_main, "check --max-peak=1 --max-live=1 --max-growth=1 --max-step-leak=1 --max-rss=1 -i"},
    {compare_main, "compare story"},
    {export_main, "export -o " OUTPUT " --format=csv -i"},
    {export_main, "export -o " OUTPUT " --format=db -i"},
    {export_main, "export -o " OUTPUT " --format=trace -i"},
    {export_main, "export -o " OUTPUT " --format=pprof --pid=all -i"},
    {export_main, "export -o " OUTPUT " --format=folded --measure=live -i"},
    {export_main, "export -o " OUTPUT " --format=massif -i"},
    {export_main, "export -o " OUTPUT " --format=torch -i"},
};

enum {
    REPORT,
    COMPARE = 4,
    EXPORT_CSV
}; /* rows of COMMANDS */

static int run_command(unsigned number, const char *input)
{
    const struct command *command = &COMMANDS[number % G_N_ELEMENTS(COMMANDS)];
    g_autofree char *line = g_strdup_printf("%s %s", command->line, input);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    return command->main(words);
}

static void write_session(const char *folder, const GArray *records)
{
    g_autofree char *path = g_build_filename(folder, SESSION_FILE, NULL);
    mkdir(folder, 0700);
    unlink(path);
    OWNED(session_writer) *writer =
        session_writer_adopt(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), folder);
    for (guint i = 0; i < records->len; i++)
        session_writer_append(writer, &g_array_index(records, struct record, i));
    g_assert_true(session_writer_flush(writer, NULL));
}

static void *write_story(G_GNUC_UNUSED void *unused)
{
    g_autoptr(GArray) story = story_records();
    write_session("story", story);
    return NULL;
}

static void prepare(void)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, write_story, NULL);
}

/* A piece is a kind, a gap in microseconds and the fields. One that breaks a rule is left out. */
static void run_session(struct input input)
{
    prepare();
    unsigned command = input_byte(&input);
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
    g_autoptr(GPtrArray) locations = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    struct defined_ids ids = NO_IDS_DEFINED;
    uint64_t time = 0;
    for (struct input piece; input_piece(&input, &piece);) {
        struct record record = {.kind = input_byte(&piece)};
        record.time = time += input_number(&piece) * NS_PER_US;
        struct defined_ids next = ids;
        GArray *room = NULL;
        if (record.kind == RECORD_SYMBOL)
            g_ptr_array_add(locations,
                            room = g_array_new(FALSE, FALSE, sizeof(struct source_location)));
        struct cursor body = cursor_over(piece.bytes, piece.size);
        if (fields_known(record.kind) && fields_decode(body, &next, room, &record)) {
            ids = next;
            g_array_append_val(records, record);
        }
    }
    write_session("input", records);
    run_command(command, "input");
}

struct seed {
    GString *bytes;
    struct defined_ids ids;
    uint64_t microseconds;
};

static struct seed seed_new(unsigned command)
{
    return (struct seed){g_string_append_c(g_string_new(NULL), command), .ids = NO_IDS_DEFINED};
}

static void put_record(struct seed *seed, const struct record *record)
{
    struct buffer body = {0};
    fields_encode(record, &seed->ids, &body);
    g_string_append_c(seed->bytes, record->kind);
    seed_put_number(seed->bytes, record->time / NS_PER_US - seed->microseconds);
    seed->microseconds = record->time / NS_PER_US;
    g_string_append_len(seed->bytes, (const char *)body.data, (gssize)body.size);
    g_string_append(seed->bytes, SEPARATOR);
    g_free(body.data);
}

static void seed_finish(struct seed *seed)
{
    seed_add(seed->bytes->str, seed->bytes->len);
    g_string_free(seed->bytes, TRUE);
}

static void seed_records(unsigned command, const GArray *records)
{
    struct seed seed = seed_new(command);
    for (guint i = 0; i < records->len; i++)
        put_record(&seed, &g_array_index(records, struct record, i));
    seed_finish(&seed);
}

static void seed_recording(unsigned command, const char *folder)
{
    struct seed seed = seed_new(command);
    OWNED(session_reader) *reader = session_reader_open(folder, NULL);
    for (const struct record *record;
         seed.bytes->len < MAX_SEED && (record = session_reader_next(reader));)
        put_record(&seed, record);
    seed_finish(&seed);
}

static void seed_sessions(char **folders)
{
    g_autoptr(GArray) story = story_records();
    g_autoptr(GArray) sample = session_sample(1, 20);
    for (unsigned command = 0; command < G_N_ELEMENTS(COMMANDS); command++) {
        seed_records(command, story);
        seed_records(command, sample);
    }
    for (; *folders; folders++)
        seed_recording(REPORT, *folders);

    /* Something for `compare` to find. */
    for (guint i = story->len / 2; i < story->len; i += 4)
        g_array_remove_index(story, i);
    seed_records(COMPARE, story);
}

const struct fuzz_target report_target = {run_session, .seed = seed_sessions};

static void run_csv(struct input input)
{
    /* A file that is opened again at once is not read again. */
    static bool turn;
    const char *path = (turn = !turn) ? "first.csv" : "second.csv";
    prepare();
    unsigned command = input_byte(&input);
    input_save(input, path);
    run_command(command, path);
}

static void seed_csv(G_GNUC_UNUSED char **files)
{
    g_autoptr(GArray) sample = session_sample(1, 0);
    prepare();
    write_session("input", sample);
    for (const char *const *session = TEXTS("story", "input"); *session; session++) {
        g_assert_true(run_command(EXPORT_CSV, *session) == 0);
        g_autoptr(GString) seed = g_string_append_c(g_string_new(NULL), EXPORT_CSV);
        seed_put_file(seed, OUTPUT);
        seed_add(seed->str, seed->len);
    }
}

#define HEADER(comma)                                                               \
    "ID" comma "Event" comma "Event Type" comma "Name" comma "Timestamp(ns)" comma  \
    "Process ID" comma "Thread ID" comma "Device ID" comma "Ptr" comma "Attr" comma \
    "Call Stack(Python)" comma "Call Stack(C)\r\n"

/* Made up in msMemScope's forms, and then as a spreadsheet saves them. */
static const char *const CSV_TEXTS[] = {
    "\2" HEADER(",") "1,SYSTEM,START_TRACE,N/A,1000,7,7,N/A,N/A,,,\n"
                     "2,MALLOC,HAL,N/A,2000,7,7,0,0x1000,\"{addr:0x1000,size:8192}\",NA,\n"
                     "3,MSTX,Mark,batch,3000,7,7,0,N/A,,,\n"
                     "4,MSTX,Range_start,step start,4000,7,7,0,N/A,,,\n"
                     "5,MALLOC,PTA,N/A,5000,7,7,0,0x1000,\"{size:64,total:8192,owner:PTA@weight}\","
                     "\"/t.py(5): build\n/t.py(3): <module>\n\","
                     "\"/l.so(_ZN1a1bEm+0x1a) [0x101a]\n/l.so(+0x20) [0x2040]\n\"\n"
                     "6,OP_LAUNCH,ATEN_START,mul,6000,7,7,0,N/A,,,\n"
                     "7,ACCESS,READ,mul,7000,7,7,0,0x1008,\"{size:8,type:PTA,shape:[8,16]}\",,\n"
                     "8,KERNEL_LAUNCH,KERNEL_EXECUTE_START,Mul,8000,7,7,0,N/A,,,\n"
                     "9,FREE,PTA,N/A,9000,7,7,0,0x1000,\"{size:-64,shadow:true}\",,\n"
                     "10,MSTX,Range_end,,9500,7,7,0,N/A,,,\n",
    "\5\xef\xbb\xbfsep=;\nA title\n" HEADER(";") "1;MALLOC;HAL;'=a;1,79E+18;4.100;7;0;4,096E+3;"
                                                 "{addr:0x1000,size:64};;\n\n"
                                                 "2;free;hal;#NAME?;1,80E+18;4 100;7;0;4096;;;\n",
    "\5" HEADER("\t") "1\tMALLOC\tHOST\t\xe9\t1\t1\t1\tcpu\t16\t{size:1}\t\t\"cut",
    NULL,
};

const struct fuzz_target csv_target = {run_csv, seed_csv, CSV_TEXTS};
