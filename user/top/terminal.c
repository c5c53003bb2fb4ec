#include "top/terminal.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termcap.h>
#include <termios.h>

#define KEY_ESCAPE 27
#define KEY_REDRAW ('L' & 037)
#define ESCAPE_DELAY_MS 50
#define WARNING_COLOURS 1

static const struct {
    int key;
    enum view_action action;
} BINDINGS[] = {
    {KEY_UP, VIEW_UP},
    {'k', VIEW_UP},
    {KEY_DOWN, VIEW_DOWN},
    {'j', VIEW_DOWN},
    {KEY_PPAGE, VIEW_PAGE_UP},
    {KEY_NPAGE, VIEW_PAGE_DOWN},
    {KEY_HOME, VIEW_FIRST},
    {KEY_END, VIEW_LAST},
    {'\t', VIEW_NEXT_LEDGER},
    {KEY_RIGHT, VIEW_NEXT_LEDGER},
    {KEY_BTAB, VIEW_PREVIOUS_LEDGER},
    {KEY_LEFT, VIEW_PREVIOUS_LEDGER},
    {'s', VIEW_NEXT_ORDER},
    {'\n', VIEW_OPEN},
    {KEY_ENTER, VIEW_OPEN},
    {KEY_ESCAPE, VIEW_BACK},
    {KEY_BACKSPACE, VIEW_BACK},
    {'p', VIEW_PAUSE},
    {' ', VIEW_PAUSE},
};

static const attr_t ATTRIBUTES[] = {
    [LINE_PLAIN] = A_NORMAL,     [LINE_FAINT] = A_DIM,
    [LINE_STRONG] = A_BOLD,      [LINE_WARNING] = A_BOLD | COLOR_PAIR(WARNING_COLOURS),
    [LINE_SELECTED] = A_REVERSE,
};

/* ncurses would catch these, but they are collect's. */
static const int OTHERS_SIGNALS[] = {SIGINT, SIGTERM, SIGTSTP};

struct terminal {
    FILE *stream;
    char *leave;
    SCREEN *screen;
};

static const char *capability(const char *code)
{
    return tgetstr(code, NULL) ?: "";
}

struct terminal *terminal_open(GError **error)
{
    const char *type = g_getenv("TERM") ?: "";
    if (!*type || tgetent(NULL, type) != 1 || !*capability("cm")) {
        error_set(error, 0, "TERM is '%s', which is no terminal with a known cursor", type);
        return NULL;
    }
    FILE *stream = fopen("/dev/tty", "r+e");
    if (!stream) {
        error_set_errno(error, "cannot open /dev/tty");
        return NULL;
    }
    setlocale(LC_CTYPE, "");
    /* Plain letters, a visible cursor, ordinary keys and the earlier screen; without delays. */
    g_autofree char *padded =
        g_strconcat(capability("me"), capability("ve"), capability("ke"), capability("te"), NULL);
    g_autoptr(GRegex) delays = g_regex_new("\\$<[^>]*>", G_REGEX_RAW, 0, NULL);
    struct terminal terminal = {
        .stream = stream, .leave = g_regex_replace_literal(delays, padded, -1, 0, "", 0, NULL)};
    return g_memdup2(&terminal, sizeof terminal);
}

void terminal_free(struct terminal *terminal)
{
    fclose(terminal->stream);
    g_free(terminal->leave);
    g_free(terminal);
}

int terminal_fd(const struct terminal *terminal)
{
    return fileno(terminal->stream);
}

const char *terminal_leave_sequence(const struct terminal *terminal)
{
    return terminal->leave;
}

/* A suspended memtrace would hold up the program that it traces. */
static void disable_suspension(const struct terminal *terminal)
{
    struct termios modes;
    if (tcgetattr(terminal_fd(terminal), &modes) != 0)
        return;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(terminal_fd(terminal), TCSANOW, &modes);
    def_prog_mode();
}

/* Asked each time, as SIGWINCH is blocked. A change comes back as a key. */
static void follow_size(const struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(terminal_fd(terminal), TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resizeterm(size.ws_row, size.ws_col);
        clearok(curscr, TRUE);
    }
}

bool terminal_enter(struct terminal *terminal)
{
    struct sigaction before[G_N_ELEMENTS(OTHERS_SIGNALS)];
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS_SIGNALS); i++)
        sigaction(OTHERS_SIGNALS[i], NULL, &before[i]);
    terminal->screen = newterm(NULL, terminal->stream, terminal->stream);
    for (size_t i = 0; i < G_N_ELEMENTS(OTHERS_SIGNALS); i++)
        sigaction(OTHERS_SIGNALS[i], &before[i], NULL);
    if (!terminal->screen)
        return false;

    cbreak();
    noecho();
    disable_suspension(terminal);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (start_color() == OK && use_default_colors() == OK)
        init_pair(WARNING_COLOURS, COLOR_RED, -1);
    return true;
}

void terminal_leave(struct terminal *terminal)
{
    endwin();
    delscreen(g_steal_pointer(&terminal->screen));
}

void terminal_size(int *width, int *height)
{
    getmaxyx(stdscr, *height, *width);
}

/* What the locale cannot show becomes a question mark. */
static void draw_text(const char *text)
{
    for (int room = COLS; *text; text = g_utf8_next_char(text)) {
        wchar_t character = (wchar_t)g_utf8_get_char(text);
        if (wcwidth(character) < 0)
            character = L'?';
        room -= wcwidth(character);
        if (room < 0)
            return;
        addnwstr(&character, 1);
    }
}

void terminal_draw(const struct lines *lines)
{
    erase();
    for (int row = 0; row < MIN(lines_count(lines), LINES); row++) {
        const struct line *line = lines_at(lines, row);
        attrset(ATTRIBUTES[line->style]);
        if (line->style == LINE_SELECTED)
            mvhline(row, 0, ' ', COLS);
        move(row, 0);
        draw_text(line->text);
    }
    refresh();
}

enum terminal_event terminal_await(struct terminal *terminal, int milliseconds,
                                   enum view_action *action)
{
    follow_size(terminal);
    int key = getch();
    if (key == ERR) {
        struct pollfd wait = {terminal_fd(terminal), POLLIN, 0};
        poll(&wait, 1, milliseconds);
        if (wait.revents & (POLLHUP | POLLERR))
            return TERMINAL_QUIT;
        key = getch();
    }
    if (key == ERR)
        return TERMINAL_IDLE;
    key = key < KEY_MIN ? g_ascii_tolower((char)key) : key;
    if (key == KEY_REDRAW)
        clearok(curscr, TRUE);
    *action = VIEW_NOTHING;
    for (size_t i = 0; i < G_N_ELEMENTS(BINDINGS); i++)
        if (BINDINGS[i].key == key)
            *action = BINDINGS[i].action;
    return key == 'q' ? TERMINAL_QUIT : TERMINAL_ACTION;
}
