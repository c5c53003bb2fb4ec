#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "cli/allocation_guard.h"
#include "cli/commands.h"
#include "cli/report.h"

static const struct command {
    const char *name;
    const char *summary; /* NULL if it is not for users */
    int (*run)(char **argv);
    bool traces; /* then it turns the allocation guard on itself, if at all */
} COMMANDS[] = {
    {"profile", "record a program, then report on it", profile_main, true},
    {"collect", "record a program that is launched, or one that is running (-p PID)", collect_main,
     true},
    {"snapshot", "say what a running process has lost, and what holds the rest", snapshot_main,
     true},
    {"top", "watch a program's memory and its stacks live, in the terminal", top_main, true},
    {"debug", "stop a program at a memory event, and inspect it at a prompt", debug_main, true},
    {"report", "write report.csv and report.html for a session, and print a summary", report_main,
     false},
    {"compare", "say what changed between two sessions", compare_main, false},
    {"export", "write a session as CSV or SQLite, or for Perfetto, pprof and others", export_main,
     false},
    {"check", "test a program or a session against memory limits, as in CI", check_main, true},
    {"doctor", "say what works on this machine for this user", doctor_main, true},
    {"collect-temporary", NULL, collect_temporary_main, true},
    {"trim-session", NULL, trim_session_main, false},
    {"collect-serve", NULL, collect_serve_main, false},
    {"windows", NULL, windows_main, false},
};

static void print_usage(FILE *out)
{
    fputs("Usage: memtrace COMMAND [OPTIONS] [ARGUMENTS]\n"
          "       memtrace [OPTIONS] [--] APP [ARGS...]    (the same as profile)\n\n"
          "Tells who holds a program's memory, and what leaks or is wasted.\n\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (COMMANDS[i].summary)
            fprintf(out, "  %-9s %s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fputs("\nStart with: memtrace ./app\n"
          "More: memtrace COMMAND --help, man memtrace, memtrace --version\n",
          out);
}

/* So that no file of ours becomes a standard stream. A launched program finds them closed still. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (!strcmp(name, COMMANDS[i].name))
            return &COMMANDS[i];
    return NULL;
}

static int refuse_command(const char *word, const char *cause)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (COMMANDS[i].summary)
            g_ptr_array_add(names, (char *)COMMANDS[i].name);
    const char *meant = closest_word(word, names);
    if (g_file_test(word, G_FILE_TEST_IS_REGULAR) && g_file_test(word, G_FILE_TEST_IS_EXECUTABLE))
        log_error("'%s' is %s; did you mean './%s'?", word, cause, word);
    else if (meant)
        log_error("'%s' is %s; did you mean '%s'?", word, cause, meant);
    else
        log_error("'%s' is %s; see 'memtrace --help'", word, cause);
    return EXIT_BAD_INPUT;
}

static int run_command(const struct command *command, char **argv)
{
    if (!command->traces)
        allocation_guard_on(EXIT_BAD_INPUT);
    return command->run(argv);
}

static bool begins_profile(const char *word)
{
    g_autofree char *program = g_find_program_in_path(word);
    return *word == '-' || strchr(word, '/') || program;
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    if (!strcmp(argv[1], "help") && argc > 2)
        return find_command(argv[2])
                   ? run_command(find_command(argv[2]), (char *[]){argv[2], "--help", NULL})
                   : refuse_command(argv[2], "not a command");
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
        puts("memtrace " MEMTRACE_VERSION);
        return EXIT_SUCCESS;
    }
    if (find_command(argv[1]))
        return run_command(find_command(argv[1]), argv + 1);
    if (!begins_profile(argv[1]))
        return refuse_command(argv[1], "not a command, nor a program in PATH");
    argv[0] = "profile";
    return run_command(find_command(argv[0]), argv);
}
