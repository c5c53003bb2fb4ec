#include "replay/python_package.h"

#include <string.h>

enum mapped {
    MAPPED_PYTHON = 1,
    MAPPED_PYTORCH = 2,
    /* The package loads one of these as it is imported. Only the first comes with the options. */
    MAPPED_GIVEN_LIBRARY = 4,
    MAPPED_INSTALLED_LIBRARY = 8,
};

static unsigned classify(const struct catalog_module *module)
{
    static const struct {
        const char *prefix;
        enum mapped kind;
    } MODULES[] = {{"python3", MAPPED_PYTHON},
                   {"libpython3", MAPPED_PYTHON},
                   {"libc10.so", MAPPED_PYTORCH},
                   {"libmemtrace-launch.so", MAPPED_GIVEN_LIBRARY},
                   {"libmemtrace.so", MAPPED_INSTALLED_LIBRARY}};
    for (size_t i = 0; i < G_N_ELEMENTS(MODULES); i++)
        if (g_str_has_prefix(module->name, MODULES[i].prefix))
            return MODULES[i].kind;
    return 0;
}

bool stack_makes_python_objects(const struct catalog *catalog, uint32_t stack)
{
    if (stack < STACK_FIRST_ID || !catalog->has_python)
        return false;
    const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
    return classify(catalog_module(catalog, frame->module)) == MAPPED_PYTHON;
}

bool image_runs_python(const struct image *image)
{
    return image->mapped & MAPPED_PYTHON;
}

static bool info_has(const struct catalog *catalog, const char *key, const char *name)
{
    return strstr(catalog_info(catalog, key) ?: "", name);
}

static bool options_need_package(const struct catalog *catalog)
{
    return info_has(catalog, INFO_LEVELS, "op") || info_has(catalog, INFO_EVENTS, "access") ||
           info_has(catalog, INFO_EVENTS, "traceback") || catalog_info(catalog, INFO_STEPS) ||
           catalog_info(catalog, INFO_WATCH) || catalog_info(catalog, INFO_ANALYSES);
}

static void check_image(struct catalog *catalog, const struct image *image)
{
    if (!(image->mapped & MAPPED_PYTHON) || (image->mapped & MAPPED_GIVEN_LIBRARY) ||
        !options_need_package(catalog))
        return;
    /* By itself the package records nothing else, so other processes have no gap. */
    const char *lost = image->mapped & MAPPED_PYTORCH ? "PyTorch's operators, steps and owners"
                       : info_has(catalog, INFO_EVENTS, "traceback") ? "its Python calls"
                                                                     : NULL;
    if (!lost && (image->mapped & MAPPED_INSTALLED_LIBRARY))
        return;
    g_autofree char *text =
        g_strdup_printf("The memtrace package was not set up in %s, so %s were not recorded. %s",
                        image->name, lost ?: "any steps and marks that it made",
                        catalog_info(catalog, INFO_ATTACHED_PID)
                            ? "Launch the program with memtrace, or have it call memtrace.start()."
                            : "Run Python 3.9 or later without -I, -E or -S, and keep PYTHONPATH.");
    catalog_feed(catalog,
                 &(struct record){RECORD_NOTE, .note = {lost ? NOTE_GAP : NOTE_REMARK, 0, text}});
}

void python_package_feed(struct catalog *catalog, const struct record *record)
{
    if (record->kind == RECORD_MODULE_MAP)
        g_array_index(catalog->images, struct image, record->module_map.image).mapped |=
            classify(catalog_module(catalog, record->module_map.module));
    else if (record->kind == RECORD_IMAGE_END)
        check_image(catalog, catalog_image(catalog, record->image_end.id));
}
