#include "collect/engine/ptrace/hook_plan.h"

#include <string.h>

#include "collect/engine/ptrace/python_hooks.h"
#include "process/recorder_blob.h"

static void clear_hook(void *hook)
{
    prologue_free(((struct hook *)hook)->prologue);
}

static void clear_refusal(void *refusal)
{
    g_free(((struct refusal *)refusal)->reason);
}

uint64_t probe_control_call(const struct probe *probe)
{
    return row_has_layer(&probe->row) ? 0 : (uintptr_t)probe->detail;
}

unsigned probe_stack_words(const struct probe *probe)
{
    bool has_many = probe->row.action == ACTION_DESCRIBE && !(probe->row.flags & PROBE_THROWS);
    return has_many || (probe->traits & TRAIT_FROM_USER) ? USER_STACK_WORDS : 0;
}

bool probe_finds_fdes(const struct probe *probe)
{
    return probe->row.action == ACTION_CONTROL && !probe->detail;
}

/* Functions of those names elsewhere, as in a sanitizer, end in libc's. */
static bool is_libc(const struct module *module)
{
    const char *soname = elf_file_soname(module->file);
    if (*soname || elf_file_has_interpreter(module->file))
        return g_str_has_prefix(soname, "libc.");
    for (guint i = 0; i < module->sites->len; i++)
        if (!strcmp(g_array_index(module->sites, struct probe_site, i).symbol, "_exit"))
            return true;
    return false;
}

struct hook_plan *hook_plan_new(const struct module *module, const struct probe_table *table,
                                bool records)
{
    struct hook_plan *plan = g_new(struct hook_plan, 1);
    *plan = (struct hook_plan){g_array_new(FALSE, FALSE, sizeof(struct hook)),
                               g_array_new(FALSE, FALSE, sizeof(struct refusal)),
                               .is_libc = is_libc(module)};
    g_array_set_clear_func(plan->refusals, clear_refusal);
    g_array_set_clear_func(plan->hooks, clear_hook);
    for (guint i = 0; i < module->sites->len; i++) {
        const struct probe_site *site = &g_array_index(module->sites, struct probe_site, i);
        uint64_t control = probe_control_call(&table->probes[site->row]);
        bool is_for_libc = control != CALL_LOADER && control != CALL_SHUTDOWN;
        if (control ? is_for_libc && !plan->is_libc : !records)
            continue;
        g_autoptr(GError) error = NULL;
        struct hook hook = {site, &table->probes[site->row],
                            prologue_new(module->file, site->address, site->size, &error), 0};
        if (!hook.prologue) {
            struct refusal refusal = {site, g_strdup(error->message)};
            g_array_append_val(plan->refusals, refusal);
            continue;
        }
        plan->needs_landing |= hook.probe->row.flags & PROBE_THROWS;
        plan->copies_arguments |= probe_stack_words(hook.probe) &&
                                  hook.probe->row.status != STATUS_UNSEEN &&
                                  !(hook.probe->row.flags & PROBE_THROWS);
        plan->is_needed |= !probe_finds_fdes(hook.probe) && control != CALL_SHUTDOWN;
        g_array_append_val(plan->hooks, hook);
    }
    if (records)
        python_hooks_plan(plan, module, table);
    return plan;
}

void hook_plan_free(struct hook_plan *plan)
{
    g_array_unref(plan->hooks);
    g_array_unref(plan->refusals);
    g_free(plan);
}

/* The offset in the recorder of the row's quick hook, or 0. */
static uint32_t find_quick_hook(const struct hook *hook)
{
    const struct probe *probe = hook->probe;
    if (hook->python_hook)
        return blob_get().directory->quick[hook->python_hook];
    if (probe_finds_fdes(probe))
        return blob_get().directory->find_fde;
    /* They keep only what the ABI says, which a caller of a user's function may not count on. */
    for (int i = 0; !(probe->traits & TRAIT_FROM_USER) && i <= QUICK_FREE; i++)
        if (!memcmp(&probe->row, &QUICK_ROWS[i], sizeof probe->row))
            return blob_get().directory->quick[i];
    return 0;
}

/* NULL for a plain wrapper. Stack arguments leave no room for gdb's marker, so they get one too. */
static const struct landing *landing_for(const struct probe *probe,
                                         const struct hook_setting *setting)
{
    const struct landing *landing = NULL;
    if (probe->row.flags & PROBE_THROWS)
        landing = &setting->landing;
    else if (probe_stack_words(probe) && probe->row.status != STATUS_UNSEEN)
        landing = &setting->wide_landing;
    return landing && landing->address ? landing : NULL;
}

static enum hook_style style_of(const struct trampoline_spec *spec, bool is_quick)
{
    if (spec->landing)
        return spec->stack_words ? HOOK_LANDING_WITH_ARGUMENTS : HOOK_LANDING;
    return is_quick ? HOOK_QUICK : spec->stack_words ? HOOK_PLAIN_WITH_ARGUMENTS : HOOK_PLAIN;
}

void hook_emit(const struct hook *hook, const struct hook_setting *setting, GByteArray *code,
               uint64_t base, struct cfi_writer *rules, struct trampoline *result)
{
    const struct probe *probe = hook->probe;
    const struct recorder_directory *directory = blob_get().directory;
    uint32_t quick = find_quick_hook(hook);
    struct trampoline_spec spec = {hook->prologue,
                                   setting->bias,
                                   .sees_return = probe->row.status != STATUS_UNSEEN,
                                   .stack_words = probe_stack_words(probe),
                                   .landing = landing_for(probe, setting),
                                   .frame_marker = setting->frame_marker};
    spec.site = (struct recorder_site){
        .recorder_id = setting->recorder_id,
        .enter = setting->recorder + (quick ? quick : directory->enter),
        .leave = setting->recorder + directory->leave,
        .row = hook->site->row,
        .style = style_of(&spec, quick),
        .control = probe_control_call(probe),
        .redirects = hook->python_hook ? (const struct redirects *)setting->redirects : NULL,
    };
    *result = (struct trampoline){0};
    /* ioctl throws nothing itself, and musl, which has no landing, cancels without unwinding. */
    if (spec.landing || !(probe->row.flags & PROBE_THROWS) || probe->row.action == ACTION_SELECT)
        trampoline_emit(&spec, code, base, rules, result);
}
