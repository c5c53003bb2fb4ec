#include <inttypes.h>
#include <string.h>

#include "binary/debug_files.h"
#include "debug/commands.h"
#include "debug/inspection.h"
#include "debug/location.h"

static const struct code_range *find_same_build(const struct objects *objects,
                                                const struct elf_file *file)
{
    const GArray *list = objects_list(objects);
    for (guint i = 0; *elf_file_build_id(file) && i < list->len; i++) {
        const struct code_range *object = &g_array_index(list, struct code_range, i);
        if (!object_is_placed(object) &&
            !strcmp(elf_file_build_id(object->module->file), elf_file_build_id(file)))
            return object;
    }
    return NULL;
}

static void add_path(struct debugger *debugger, const char *path)
{
    if (!g_ptr_array_find_with_equal_func(debugger->symbol_paths, path, g_str_equal, NULL))
        g_ptr_array_add(debugger->symbol_paths, g_strdup(path));
}

static bool add_image(struct debugger *debugger, const struct objects *objects, char **words,
                      GError **error)
{
    if (!words[0] || words[1])
        return failure(error, "'image add' takes one file or folder; quote a name with spaces");
    const char *path = words[0];
    if (!debug_path_check(path, error))
        return false;
    add_path(debugger, path);
    OWNED(elf_file) *file = debug_file_open(path, NULL);
    const struct code_range *owner = file ? find_same_build(objects, file) : NULL;
    if (!file)
        debugger_say(debugger, "Symbols are now sought in %s too.", path);
    else if (owner)
        debugger_say(debugger, "%s has the symbols of %s.", path,
                     elf_file_path(owner->module->file));
    else
        debugger_say(debugger, "%s %s. If its code is in memory, 'image load' says where.", path,
                     *elf_file_build_id(file)
                         ? "will serve once a file of the same build is loaded, which none is yet"
                         : "has no build ID, so it serves only a file whose debug link names it");
    return true;
}

static bool parse_load(char **words, const char **path, const char **slide, GError **error)
{
    for (; *words; words += 2) {
        const char **value = g_str_equal(*words, "-f") || g_str_equal(*words, "--file")    ? path
                             : g_str_equal(*words, "-s") || g_str_equal(*words, "--slide") ? slide
                                                                                           : NULL;
        if (!value || !words[1])
            break;
        *value = words[1];
    }
    return (!*words && *path && *slide) ||
           failure(
               error,
               "'image load' takes -f FILE and -s SLIDE, which is added to the file's addresses");
}

static bool load_image(struct debugger *debugger, struct objects *objects, char **words,
                       GError **error)
{
    const char *path = NULL, *slide_text = NULL;
    struct location slide;
    if (!parse_load(words, &path, &slide_text, error) ||
        !location_parse(debugger, slide_text, &slide, error))
        return false;
    OWNED(elf_file) *file = debug_file_open(path, error);
    if (!file || !elf_file_check_machine(file, error))
        return false;
    const struct code_range *owner = find_same_build(objects, file);
    if (owner && (!slide.address || slide.address == owner->bias)) {
        add_path(debugger, path);
        debugger_say(debugger, "%s has the symbols of %s, whose slide is 0x%" PRIx64 ".", path,
                     elf_file_path(owner->module->file), owner->bias);
        return true;
    }

    uint64_t start, end;
    uint8_t byte;
    elf_file_extent(file, &start, &end);
    if (start >= end)
        return failure(error,
                       "%s is not linked, so its code has no addresses; give the library or "
                       "program that it is part of",
                       path);
    start += slide.address;
    end += slide.address;
    /* A breakpoint by the lines of another build would be written into the middle of something. */
    owner = objects_find(objects, start);
    if (owner && !object_is_placed(owner) && *elf_file_build_id(owner->module->file) &&
        *elf_file_build_id(file) &&
        strcmp(elf_file_build_id(owner->module->file), elf_file_build_id(file)) != 0 &&
        owner->start == start)
        return failure(error, "%s is not the same build as %s, which lies there", path,
                       elf_file_path(owner->module->file));
    if (!objects_read(objects, start, &byte, 1))
        return failure(error,
                       "nothing is mapped at 0x%" PRIx64
                       ", where %s would begin; 'image list' shows "
                       "the slides of what is loaded",
                       start, path);
    if (debugger->inspection->placing_image != debugger->image)
        objects_forget_placed(objects);
    objects_place(objects, file, slide.address);
    debugger->inspection->placing_image = debugger->image;
    debugger->inspection->frames_named = 0;
    debugger_say(debugger, "%s is taken to lie at 0x%" PRIx64 "-0x%" PRIx64 ".", path, start, end);
    return true;
}

static void list_images(struct debugger *debugger, const struct objects *objects)
{
    const GArray *list = objects_list(objects);
    debugger_say(debugger, "%-14s %-14s %-14s %s", "START", "END", "SLIDE", "FILE");
    for (guint i = 0; i < list->len; i++) {
        const struct code_range *object = &g_array_index(list, struct code_range, i);
        OWNED(elf_file) *debug_file = objects_debug_file(objects, object);
        const char *path = elf_file_path(object->module->file);
        bool has_other = debug_file && strcmp(elf_file_path(debug_file), path) != 0;
        debugger_say(debugger, "0x%-12" PRIx64 " 0x%-12" PRIx64 " 0x%-12" PRIx64 " %s%s%s%s",
                     object->start, object->end, object->bias, path,
                     object_is_placed(object) ? ", placed by 'image load'" : "",
                     has_other ? ", symbols in " : "", has_other ? elf_file_path(debug_file) : "");
    }
}

static bool run_image(struct debugger *debugger, char **words, GError **error)
{
    struct objects *objects = inspection_scan(debugger, error);
    if (!objects)
        return false;
    const char *verb = words[0] ?: "";
    if (!g_ascii_strcasecmp(verb, "add"))
        return add_image(debugger, objects, words + 1, error);
    if (!g_ascii_strcasecmp(verb, "load"))
        return load_image(debugger, objects, words + 1, error);
    if (g_ascii_strcasecmp(verb, "list") != 0 || words[1])
        return failure(error, "'image' takes 'add FILE', 'load -f FILE -s SLIDE' or 'list'");
    list_images(debugger, objects);
    return true;
}

const struct debug_command image_command = {
    .name = "image",
    .operands = "add FILE | load -f FILE -s SLIDE | list",
    .summary = "Take symbols from a separate file, or list the loaded files",
    .details =
        "'add' gives a debug file or an unstripped copy, or a folder of them, to whatever is the "
        "same build.\n"
        "'load' says where a file's code lies, for one that the program has loaded by itself.",
    .keywords = "add load list",
    .needs_process = true,
    .run = run_image,
};
