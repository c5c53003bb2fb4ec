#include "binary/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

/*
 * libiberty works on the stack, and by default refuses a name of over 1 KiB, which templates often
 * reach. Longer ones get a thread with a stack to match.
 */
#define MAX_SHORT_NAME 1000
#define MAX_MANGLED_SIZE (256 << 10)
#define STACK_BASE (4 << 20)
#define STACK_PER_CHARACTER 1024
/* Back references let a short name stand for an enormous one. */
#define MAX_DEMANGLED_SIZE (1 << 20)

#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT)

static const char *const clone_suffixes[] = {
    "cold", "constprop", "isra", "part", "lto_priv", "localalias", "llvm", "__uniq", "specialized",
};

struct job {
    const char *mangled;
    GString *text;
    bool succeeded;
    jmp_buf too_long;
};

bool name_is_mangled(const char *symbol)
{
    return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

/* Other dots stay: they are part of Go's names and of Rust's older mangling. */
static size_t length_without_clone_suffix(const char *symbol)
{
    for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; i < G_N_ELEMENTS(clone_suffixes); i++)
            if (strlen(clone_suffixes[i]) == length && !strncmp(dot + 1, clone_suffixes[i], length))
                return dot - symbol;
    }
    return strlen(symbol);
}

static void append_text(const char *text, size_t size, void *context)
{
    struct job *job = context;
    if (job->text->len + size > MAX_DEMANGLED_SIZE)
        longjmp(job->too_long, 1);
    g_string_append_len(job->text, text, (gssize)size);
}

static void *run_job(void *context)
{
    struct job *job = context;
    if (setjmp(job->too_long))
        return NULL;
    /* Rust first, as its older names are valid C++ too. */
    job->succeeded = rust_demangle_callback(job->mangled, 0, append_text, job);
    if (!job->succeeded) {
        g_string_truncate(job->text, 0);
        job->succeeded = cplus_demangle_v3_callback(job->mangled, OPTIONS, append_text, job);
    }
    return NULL;
}

static void run_job_on_large_stack(struct job *job, size_t length)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BASE + length * STACK_PER_CHARACTER);
    if (!pthread_create(&thread, &attributes, run_job, job))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

char *name_demangle(const char *symbol)
{
    size_t length = length_without_clone_suffix(symbol);
    g_autofree char *bare = g_strndup(symbol, length);
    if (!name_is_mangled(bare) || length > MAX_MANGLED_SIZE)
        return g_steal_pointer(&bare);
    g_autoptr(GString) text = g_string_new("");
    struct job job = {.mangled = bare, .text = text};
    if (length <= MAX_SHORT_NAME)
        run_job(&job);
    else
        run_job_on_large_stack(&job, length);
    return g_strdup(job.succeeded ? text->str : bare);
}

bool name_is_spelt(const char *typed, const char *demangled)
{
    return g_str_has_prefix(demangled, typed) && strchr("([", demangled[strlen(typed)]);
}

bool name_means(const char *typed, const char *name)
{
    size_t length = strlen(typed);
    int depth = 0; /* in parameters or template arguments */
    for (const char *at = name; *at; at++) {
        bool begins_part = at == name || (!depth && (at[-1] == ':' || at[-1] == '.'));
        if (begins_part && !strncmp(at, typed, length) && strchr("(<[", at[length]))
            return true;
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return false;
}
