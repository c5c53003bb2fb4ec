/* `memtrace doctor`: what works on this machine for this user, and the fix for what does not. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/trial_recording.h"
#include "collect/engine/access_method.h"
#include "collect/engine/engine.h"
#include "process/hardware.h"

#define DEBUG_FILES "/usr/lib/debug/.build-id"

static bool print_verdict(const char *what, bool works, const GError *error)
{
    printf("%-16s %s%s\n", what, works ? "ok" : "no: ", works ? "" : error->message);
    return works;
}

static bool examine_engine(const struct engine_class *class, const GError *trial_error)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autofree char *what = g_strconcat(class->name, " engine", NULL);
    bool works = class->check(findings, &error);
    /* Where the check fails, it knows the cause and the fix better than the trial does. */
    if (works && trial_error)
        return print_verdict(what, false, trial_error);
    print_verdict(what, works, error);
    for (guint i = 0; i < findings->len; i++)
        printf("%-16s %s\n", "", (char *)findings->pdata[i]);
    return works;
}

static bool examine_engines(void)
{
    /* The trials fork, so all of them come before the checks, which may start threads. */
    g_autoptr(GPtrArray) trial_errors = g_ptr_array_new();
    for (size_t i = 0; ENGINES[i]; i++) {
        GError *error = NULL;
        trial_recording_run(ENGINES[i]->name, &error);
        g_ptr_array_add(trial_errors, error);
    }
    bool any_works = false;
    for (size_t i = 0; ENGINES[i]; i++) {
        g_autoptr(GError) trial_error = trial_errors->pdata[i];
        any_works |= examine_engine(ENGINES[i], trial_error);
    }
    return any_works;
}

static void examine(const char *what, bool (*check)(GError **error))
{
    g_autoptr(GError) error = NULL;
    bool works = check(&error);
    print_verdict(what, works, error);
}

static void examine_accesses(void)
{
    g_autoptr(GError) error = NULL;
    const char *method = trapper_describe_method(&error);
    if (print_verdict("loads and stores", method, error))
        printf("%-16s %s\n", "", method);
}

static bool check_debug_files(GError **error)
{
    return access(DEBUG_FILES, R_OK) == 0 ||
           failure(error, "system libraries get no file:line; on Debian, install libc6-dbg and "
                          "the -dbgsym packages");
}

int doctor_main(char **argv)
{
    OWNED(option_parser) *parser = option_parser_new(
        "doctor", NULL, "Says what works on this machine for this user, and how to fix the rest.");
    g_autoptr(GError) error = NULL;
    char **operands = option_parser_run(parser, argv, &error);
    if (!operands || *operands) {
        log_error("%s", operands ? "doctor takes no arguments" : error->message);
        return EXIT_BAD_INPUT;
    }

    struct utsname system;
    uname(&system);
    printf("memtrace %s on Linux %s, as uid %u\n\n", MEMTRACE_VERSION, system.release, geteuid());
    bool any_works = examine_engines();
    examine("watchpoints", hardware_check);
    examine_accesses();
    examine("debug files", check_debug_files);
    return any_works ? EXIT_SUCCESS : EXIT_FAILURE;
}
