#include "debug/line_editor.h"

#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

#include "debug/commands.h"

#define HISTORY_LINES 1000

struct line_editor {
    EditLine *line;
    History *history;
    int fd;
    FILE *screen;
};

bool input_read_byte(int fd, char *byte)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGQUIT);
    OWNED_FD signals = signalfd(-1, &ending, SFD_CLOEXEC);
    struct pollfd waits[] = {{signals, POLLIN, 0}, {fd, POLLIN, 0}};
    while (poll(waits, G_N_ELEMENTS(waits), -1) < 0 && errno == EINTR)
        continue;
    return !waits[0].revents && read(fd, byte, 1) == 1;
}

static struct line_editor *editor_of(EditLine *line)
{
    void *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static int read_character(EditLine *line, wchar_t *character)
{
    mbstate_t state = {0};
    for (char byte; input_read_byte(editor_of(line)->fd, &byte);) {
        size_t result = mbrtowc(character, &byte, 1, &state);
        if (result <= 1)
            return 1;
        if (result == (size_t)-1)
            state = (mbstate_t){0};
    }
    return 0;
}

static const char *prompt_text(G_GNUC_UNUSED EditLine *line)
{
    return "(memtrace) ";
}

/* The words that may follow `before`. */
static char **list_choices(const char *before)
{
    before += strspn(before, " ");
    g_autofree char *first = g_strndup(before, strcspn(before, " "));
    const struct debug_command *command = *first ? command_find(first, NULL) : &help_command;
    if (command != &help_command)
        return g_strsplit(command && command->keywords ? command->keywords : "", " ", -1);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const struct debug_command *const *each = COMMAND_TABLE; *each; each++)
        g_strv_builder_add(names, (*each)->name);
    return g_strv_builder_end(names);
}

static unsigned char complete(EditLine *line, G_GNUC_UNUSED int key)
{
    const LineInfo *info = el_line(line);
    const char *word = info->cursor;
    while (word > info->buffer && word[-1] != ' ')
        word--;
    size_t typed = info->cursor - word, count = 0;
    g_autofree char *before = g_strndup(info->buffer, word - info->buffer);
    g_auto(GStrv) choices = list_choices(before);
    g_autoptr(GString) common = g_string_new(NULL);
    g_autoptr(GString) list = g_string_new(NULL);
    for (char **choice = choices; *choice; choice++) {
        if (g_ascii_strncasecmp(*choice, word, typed) != 0)
            continue;
        if (!count++)
            g_string_printf(common, "%s ", *choice);
        while (!g_str_has_prefix(*choice, common->str) && count > 1)
            g_string_truncate(common, common->len - 1);
        g_string_append_printf(list, "%s  ", *choice);
    }
    if (!count)
        return CC_ERROR;
    if (common->len > typed)
        return el_insertstr(line, common->str + typed) == 0 ? CC_REFRESH : CC_ERROR;
    fprintf(editor_of(line)->screen, "\n%s\n", list->str);
    return CC_REDISPLAY;
}

static unsigned char abandon_line(EditLine *line, G_GNUC_UNUSED int key)
{
    el_cursor(line, INT_MAX / 8);
    const LineInfo *info = el_line(line);
    g_autofree char *text = g_strndup(info->buffer, info->lastchar - info->buffer);
    el_deletestr(line, (int)mbstowcs(NULL, text, 0));
    fputs("^C\n", editor_of(line)->screen);
    return CC_REDISPLAY;
}

struct line_editor *line_editor_new(FILE *input)
{
    setlocale(LC_CTYPE, "");
    struct line_editor *editor = g_new(struct line_editor, 1);
    FILE *screen = isatty(STDOUT_FILENO) ? stdout : stderr;
    *editor = (struct line_editor){el_init("memtrace", input, screen, stderr), history_init(),
                                   fileno(input), screen};
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    EditLine *line = editor->line;
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_PROMPT, prompt_text);
    el_set(line, EL_HIST, history, editor->history);
    el_wset(line, EL_GETCFN, read_character);
    el_set(line, EL_ADDFN, "complete", "Complete a word", complete);
    el_set(line, EL_ADDFN, "abandon", "Begin the line again", abandon_line);
    /* The terminal's signals would reach the stopped program too, and wait there for a detach. */
    el_set(line, EL_SETTY, "-d", "-isig", NULL);
    el_set(line, EL_BIND, "^I", "complete", NULL);
    el_set(line, EL_BIND, "^C", "abandon", NULL);
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    return editor;
}

void line_editor_free(struct line_editor *editor)
{
    el_end(editor->line);
    history_end(editor->history);
    g_free(editor);
}

char *line_editor_read(struct line_editor *editor)
{
    int length;
    el_resize(editor->line);
    const char *text = el_gets(editor->line, &length);
    if (!text) {
        fputs("quit\n", editor->screen);
        return NULL;
    }
    char *line = g_strstrip(g_strdup(text));
    if (*line)
        history(editor->history, &(HistEvent){0}, H_ENTER, line);
    return line;
}
