#include "collect/engine.h"

#include "collect/uprobe/engine.h"

const struct engine_class *const ENGINES[] = {&UPROBE_ENGINE, NULL};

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
           failure(error, "'%s' is not an engine; give auto or uprobe", name);
}

struct engine *engine_open(struct engine_context *context, GError **error)
{
    const struct engine_class *named = find(context->options->engine);
    context->supervised = context->options->program;
    return (named ? named : &UPROBE_ENGINE)->open(context, error);
}
