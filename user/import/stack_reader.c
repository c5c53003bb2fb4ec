#include "import/stack_reader.h"

#include <string.h>

#include "base/address_map.h"
#include "binary/demangle.h"
#include "import/escape.h"
#include "import/stack_text.h"

/* msMemScope's Python stack on a thread that has none. */
#define NO_PYTHON "NA"

struct stack_reader {
    struct session_writer *writer;
    GHashTable *module_ids, *native_ids, *python_ids; /* by text */
    struct address_map *stack_ids;                    /* by caller and frame */
    uint32_t last_frame;
    uint32_t interpreter; /* the module of the Python frames being read */
    GArray *frames;       /* of the stack being read, innermost first */
    GString *pending;     /* the lines of its current frame */
};

static GHashTable *ids_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

struct stack_reader *stack_reader_new(struct session_writer *writer)
{
    struct stack_reader *reader = g_new(struct stack_reader, 1);
    *reader = (struct stack_reader){
        .writer = writer,
        .module_ids = ids_new(),
        .native_ids = ids_new(),
        .python_ids = ids_new(),
        .stack_ids = address_map_new(sizeof(uint32_t)),
        .frames = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .pending = g_string_new(NULL),
    };
    return reader;
}

void stack_reader_free(struct stack_reader *reader)
{
    g_hash_table_unref(reader->module_ids);
    g_hash_table_unref(reader->native_ids);
    g_hash_table_unref(reader->python_ids);
    address_map_free(reader->stack_ids);
    g_array_unref(reader->frames);
    g_string_free(reader->pending, TRUE);
    g_free(reader);
}

/* The next one that is not empty, or NULL. */
static char *take_line(char **rest)
{
    for (char *line; (line = strsep(rest, "\r\n"));)
        if (*g_strstrip(line))
            return line;
    return NULL;
}

static uint32_t module_id(struct stack_reader *reader, const char *path)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(reader->module_ids, path));
    if (id || !*path)
        return id;
    id = g_hash_table_size(reader->module_ids) + 1;
    g_hash_table_insert(reader->module_ids, g_strdup(path), GUINT_TO_POINTER(id));
    session_writer_append(reader->writer,
                          &(struct record){RECORD_MODULE, .module = {id, path, ""}});
    return id;
}

static struct source_location parse_python(char *line)
{
    char *end = g_strrstr(line, "): "), *start = end ? g_strrstr_len(line, end - line, "(") : NULL;
    if (!start)
        return (struct source_location){escape_undo(line), "", 0};
    *start = *end = '\0';
    return (struct source_location){escape_undo(end + strlen("): ")), escape_undo(line),
                                    strtoul(start + 1, NULL, 10)};
}

/* msMemScope's are glibc's: MODULE(SYMBOL+0xOFFSET) [0xADDRESS], mangled and often nameless. */
static const char *parse_function(char *text, struct frame_record *frame, GPtrArray *demangled)
{
    char *offset = g_strrstr(text, "+0x");
    if (!offset || offset[1 + strspn(offset + 1, "x0123456789abcdef")])
        return escape_undo(text);
    *offset = '\0';
    if (!*text)
        frame->address = strtoull(offset + 1, NULL, 16);
    g_ptr_array_add(demangled, name_demangle(text));
    return demangled->pdata[demangled->len - 1];
}

static struct source_location parse_native(struct stack_reader *reader, char *line,
                                           struct frame_record *frame, GPtrArray *demangled)
{
    struct source_location location = {"", "", 0};
    char *address = strrchr(line, '['), *file = address ? strchr(address, ']') : NULL;
    if (!file)
        return (struct source_location){escape_undo(line), "", 0};
    *address++ = *file++ = '\0';
    frame->address = strtoull(address, NULL, 16);
    char *number = strrchr(file, ':'), *start = strchr(line, '('), *end = strrchr(line, ')');
    if (number) {
        *number++ = '\0';
        location =
            (struct source_location){"", escape_undo(g_strchug(file)), strtoul(number, NULL, 10)};
    }
    if (start && end > start) {
        *start++ = *end = '\0';
        location.function = parse_function(start, frame, demangled);
    }
    frame->module = module_id(reader, escape_undo(g_strchomp(line)));
    return location;
}

static uint32_t define_frame(struct stack_reader *reader, enum frame_kind kind, char *lines)
{
    g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(struct source_location));
    g_autoptr(GPtrArray) demangled = g_ptr_array_new_with_free_func(g_free);
    struct frame_record frame = {.id = ++reader->last_frame, .kind = kind};
    if (kind == FRAME_PYTHON)
        frame.module = reader->interpreter;
    bool named = false;
    for (char *line; (line = take_line(&lines));) {
        struct source_location location = kind == FRAME_PYTHON
                                              ? parse_python(line)
                                              : parse_native(reader, line, &frame, demangled);
        named |= *location.function || *location.file;
        g_array_append_val(locations, location);
    }
    session_writer_append(reader->writer, &(struct record){RECORD_FRAME, .frame = frame});
    struct symbol_record symbol = {frame.id, locations->len, (void *)locations->data};
    if (named)
        session_writer_append(reader->writer, &(struct record){RECORD_SYMBOL, .symbol = symbol});
    return frame.id;
}

static void add_frame(struct stack_reader *reader, enum frame_kind kind, char *lines)
{
    GHashTable *ids = kind == FRAME_PYTHON ? reader->python_ids : reader->native_ids;
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, lines));
    if (!id) {
        char *key = g_strdup(lines);
        id = define_frame(reader, kind, lines);
        g_hash_table_insert(ids, key, GUINT_TO_POINTER(id));
    }
    g_array_append_val(reader->frames, id);
}

static void add_python_frames(struct stack_reader *reader, char **python, uint64_t count)
{
    for (char *line; count-- && (line = take_line(python));)
        if (strcmp(line, NO_PYTHON) != 0)
            add_frame(reader, FRAME_PYTHON, line);
}

static void add_python_run(struct stack_reader *reader, char **python, char *line)
{
    char *interpreter;
    uint64_t count = strtoull(line + strlen(PYTHON_RUN_START), &interpreter, 10);
    reader->interpreter = module_id(reader, escape_undo(interpreter + strspn(interpreter, "] ")));
    add_python_frames(reader, python, count);
}

static void add_native_line(struct stack_reader *reader, const char *line)
{
    g_string_append_c(g_string_append(reader->pending, line), '\n');
    const char *address = strrchr(line, '[');
    if (address && g_str_has_prefix(address, "[" INLINED_MARK "]"))
        return;
    add_frame(reader, FRAME_RETURN, reader->pending->str);
    g_string_truncate(reader->pending, 0);
}

static uint32_t stack_id(struct stack_reader *reader, uint32_t caller, uint32_t frame)
{
    bool added;
    uint32_t *id = address_map_insert(reader->stack_ids, (uint64_t)caller << 32 | frame, &added);
    if (added) {
        *id = STACK_FIRST_ID + address_map_count(reader->stack_ids) - 1;
        session_writer_append(reader->writer,
                              &(struct record){RECORD_STACK, .stack = {*id, caller, frame}});
    }
    return *id;
}

uint32_t stack_reader_read(struct stack_reader *reader, char *python, char *native)
{
    uint32_t stack = STACK_WHOLE;
    g_array_set_size(reader->frames, 0);
    g_string_truncate(reader->pending, 0);
    python = escape_skip_apostrophe(python);
    native = escape_skip_apostrophe(native);
    for (char *line; (line = take_line(&native));) {
        if (g_str_has_prefix(line, PYTHON_RUN_START))
            add_python_run(reader, &python, line);
        else if (!strcmp(line, BROKEN_LINE))
            stack = STACK_BROKEN;
        else if (!strcmp(line, TOO_DEEP_LINE))
            stack = STACK_TOO_DEEP;
        else
            add_native_line(reader, line);
    }
    add_python_frames(reader, &python, UINT64_MAX);
    for (guint i = reader->frames->len; i-- > 0;)
        stack = stack_id(reader, stack, g_array_index(reader->frames, uint32_t, i));
    return stack == STACK_WHOLE ? STACK_NONE : stack;
}
