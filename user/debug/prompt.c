#include "debug/prompt.h"

#include <fcntl.h>
#include <string.h>

#include "base/units.h"
#include "debug/line_editor.h"

#define MAX_SCRIPT MIB
#define UTF8_MARK "\xef\xbb\xbf"

struct prompt {
    GQueue lines, origins;
    FILE *input; /* NULL under --batch */
    struct line_editor *editor;
};

static bool read_script(const char *path, GString *bytes, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "re");
    g_string_set_size(bytes, MAX_SCRIPT + 1);
    g_string_truncate(bytes, file ? fread(bytes->str, 1, bytes->len, file) : 0);
    if (!file || ferror(file))
        return failure_errno(error, "cannot read the script %s", path);
    return bytes->len <= MAX_SCRIPT ||
           failure(error, "%s is over %s, which is too long for a script", path,
                   SIZE_TEXT(MAX_SCRIPT));
}

static bool add_script(struct prompt *prompt, const char *path, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!read_script(path, bytes, error))
        return false;
    bool is_wide =
        g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff");
    g_autofree char *narrowed =
        is_wide ? g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, NULL, NULL)
                : NULL;
    if (narrowed)
        g_string_assign(bytes, narrowed);
    if (strlen(bytes->str) != bytes->len)
        return failure(error, "%s is not a text file; a script has one command on each line", path);
    g_string_replace(bytes, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit_set(bytes->str, "\r\n", -1);
    for (guint i = 0; lines[i]; i++) {
        g_queue_push_tail(&prompt->lines, g_strdup(lines[i]));
        g_queue_push_tail(&prompt->origins, g_strdup_printf("%s:%u", path, i + 1));
    }
    return true;
}

struct prompt *prompt_new(char **scripts, bool is_batch, GError **error)
{
    OWNED(prompt) *prompt = g_new0(struct prompt, 1);
    for (char **path = scripts; path && *path; path++)
        if (!add_script(prompt, *path, error))
            return NULL;
    /* A copy, as the collector lets go of its standard input. */
    if (!is_batch && !(prompt->input = fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "r"))) {
        error_set_errno(error, "cannot read commands from standard input");
        return NULL;
    }
    return g_steal_pointer(&prompt);
}

void prompt_free(struct prompt *prompt)
{
    g_queue_clear_full(&prompt->lines, g_free);
    g_queue_clear_full(&prompt->origins, g_free);
    g_clear_pointer(&prompt->editor, line_editor_free);
    g_clear_pointer(&prompt->input, fclose);
    g_free(prompt);
}

bool prompt_is_interactive(const struct prompt *prompt)
{
    return prompt->input && isatty(fileno(prompt->input));
}

int prompt_terminal(const struct prompt *prompt)
{
    return prompt_is_interactive(prompt) ? fileno(prompt->input) : -1;
}

bool prompt_consumes_input(const struct prompt *prompt)
{
    return prompt->input && !prompt_is_interactive(prompt);
}

static char *read_plain_line(int fd)
{
    g_autoptr(GString) line = g_string_new(NULL);
    char byte = 0;
    while (line->len < MAX_SCRIPT && input_read_byte(fd, &byte) && byte != '\n')
        g_string_append_c(line, byte);
    return line->len < MAX_SCRIPT && (line->len || byte) ? g_strdup(line->str) : NULL;
}

char *prompt_read(struct prompt *prompt, char **origin)
{
    *origin = g_queue_pop_head(&prompt->origins);
    g_autofree char *line = g_queue_pop_head(&prompt->lines);
    if (!line && prompt_is_interactive(prompt)) {
        prompt->editor = prompt->editor ? prompt->editor : line_editor_new(prompt->input);
        line = line_editor_read(prompt->editor);
    } else if (!line && prompt->input) {
        line = read_plain_line(fileno(prompt->input));
    }
    if (!line)
        return NULL;
    return g_strstrip(g_strdup(line + (g_str_has_prefix(line, UTF8_MARK) ? strlen(UTF8_MARK) : 0)));
}
