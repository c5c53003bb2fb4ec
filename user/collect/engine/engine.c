#include "collect/engine/engine.h"

#include <unistd.h>

#include "thread/shadow_stack.h"

const struct engine_class *const ENGINES[] = {&PTRACE_ENGINE, &UPROBE_ENGINE, NULL};

static const struct engine_class *find(const char *name)
{
    for (const struct engine_class *const *class = ENGINES; *class; class ++)
        if (!g_ascii_strcasecmp(name, (*class)->name))
            return *class;
    return NULL;
}

bool engine_name_check(const char *name, GError **error)
{
    return find(name) || !g_ascii_strcasecmp(name, "auto") ||
           failure(error, "'%s' is not an engine; give auto, ptrace or uprobe", name);
}

static struct engine *open_class(const struct engine_class *class, struct engine_context *context,
                                 GError **error)
{
    context->supervised = context->options->program || class->has_recorder;
    return class->open(context, error);
}

struct engine *engine_for_control(struct engine *engine, const struct engine_context *context)
{
    if (engine->class->has_recorder)
        return engine;
    return context->supervised ? PTRACE_ENGINE.open_for_control(context) : NULL;
}

/* With uprobes, no thread would stop for a watch, and each worker's start would be missed. */
static bool needs_ptrace(const struct collect_options *options)
{
    return options->handshake || options->host_watches || options->traces_access;
}

bool engine_may_fall_back(const struct collect_options *options)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    return !find(options->engine) && !needs_ptrace(options) && UPROBE_ENGINE.check(findings, NULL);
}

struct engine *engine_open(const char *name, struct engine_context *context, GError **error)
{
    const struct collect_options *options = context->options;
    const struct engine_class *named = find(name);
    if (named == &UPROBE_ENGINE && options->traces_access) {
        error_set(error, 0, "--trace access needs --engine ptrace, not uprobe");
        return NULL;
    }
    if (named)
        return open_class(named, context, error);
    /* Heap calls are too many for a trap each. Otherwise uprobes touch the process least. */
    bool prefers_ptrace =
        needs_ptrace(options) || ((options->layers & 1U << LAYER_HEAP) &&
                                  !(options->program && shadow_stack_is_asked_for(environ)));
    struct engine *engine = prefers_ptrace ? NULL : open_class(&UPROBE_ENGINE, context, NULL);
    return engine ? engine : open_class(&PTRACE_ENGINE, context, error);
}
