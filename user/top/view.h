/* What the user has chosen to see, and the lines that show it. No I/O. */
#pragma once

#include "base/error.h"
#include "top/lines.h"
#include "top/reading.h"

enum stack_order {
    ORDER_LIVE,
    ORDER_GROWTH,
    ORDER_RATE,
    ORDER_BLOCKS,
    ORDER_COUNT,
};

enum view_action {
    VIEW_NOTHING,
    VIEW_UP,
    VIEW_DOWN,
    VIEW_PAGE_UP,
    VIEW_PAGE_DOWN,
    VIEW_FIRST,
    VIEW_LAST,
    VIEW_NEXT_LEDGER,
    VIEW_PREVIOUS_LEDGER,
    VIEW_NEXT_ORDER,
    VIEW_OPEN,
    VIEW_BACK,
    VIEW_PAUSE,
};

/* Starts as zeros, but for any `order`. */
struct view {
    enum stack_order order;
    bool is_paused;
    const char *message, *output; /* memtrace's latest line and the program's; or NULL */

    struct scope chosen;           /* until it has a `total`, the main layer is shown */
    int cursor;                    /* among the growing stacks and then the sorted ones */
    int first_row, page_rows;      /* of the sorted ones, on the screen */
    struct stack_reading selected; /* under the cursor, if it has a `site` */
    bool is_open;                  /* that one's frames are shown */
    int first_frame_line;
    bool has_just_opened;
};

extern const char *const ORDER_NAMES[ORDER_COUNT + 1];

void view_act(struct view *view, const struct reading *reading, enum view_action action);
/* Fills a screen. Call it between any two actions. */
struct lines *view_screen(struct view *view, const struct reading *reading, int width, int height);
/* The same with no cursor and no keys, for a log. */
struct lines *view_plain(const struct view *view, const struct reading *reading, int width);
