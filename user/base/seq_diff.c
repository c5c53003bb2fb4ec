/*
 * A search by furthest reach, as in Myers's diff, with a third kind of difference: a pair whose
 * values differ. Row d holds, for each diagonal k = right - left, how far along the left sequence
 * d differences can get. That takes d * d cells, so a search stops at a limit, its best path is
 * kept, and the next starts from there.
 */
#include "base/seq_diff.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

/* Differences in one search. Wide ones are made while their budget, in steps, lasts. */
#define WIDE 4096
#define NARROW 64
#define WIDE_SEARCH_STEPS 40000000
#define FIRST_BUDGET 80000000  /* for any search */
#define WHOLE_BUDGET 200000000 /* for those where a narrow one has failed */
#define UNREACHED (-1)

struct search {
    const struct diff_item *left, *right; /* what is not yet aligned */
    int32_t left_length, right_length;
    int32_t *reach;
    uint64_t steps;
};

/* A cell of the search. */
struct point {
    int32_t differences, diagonal;
};

static int32_t *cell(const struct search *search, struct point at)
{
    return &search->reach[at.differences * (at.differences + 1) + at.diagonal];
}

static inline int32_t reach(const struct search *search, int32_t differences, int32_t diagonal)
{
    return abs(diagonal) > differences ? UNREACHED
                                       : *cell(search, (struct point){differences, diagonal});
}

/* Where the difference that gets furthest on `to` ends, or UNREACHED; and its first diagonal. */
static inline int32_t best_move(const struct search *search, struct point to, int32_t *from)
{
    int32_t k = to.diagonal, end = UNREACHED;
    int32_t paired = reach(search, to.differences - 1, k);
    int32_t only_left = reach(search, to.differences - 1, k + 1);
    int32_t only_right = reach(search, to.differences - 1, k - 1);
    if (paired != UNREACHED && paired < search->left_length && paired + k < search->right_length &&
        search->left[paired].name == search->right[paired + k].name) {
        *from = k;
        end = paired + 1;
    }
    if (only_left != UNREACHED && only_left < search->left_length && only_left + 1 > end) {
        *from = k + 1;
        end = only_left + 1;
    }
    if (only_right > end && only_right + k <= search->right_length) {
        *from = k - 1;
        end = only_right;
    }
    return end;
}

static inline int32_t pass_equal(struct search *search, int32_t from, int32_t diagonal)
{
    int32_t at = from, end = MIN(search->left_length, search->right_length - diagonal);
    while (at < end && search->left[at].name == search->right[at + diagonal].name &&
           search->left[at].value == search->right[at + diagonal].value)
        at++;
    search->steps += at - from;
    return at;
}

/* Of both sequences together. */
static int32_t items_passed(const struct search *search, struct point at)
{
    return 2 * *cell(search, at) + at.diagonal;
}

static bool is_end(const struct search *search, struct point at)
{
    return items_passed(search, at) == search->left_length + search->right_length;
}

static struct point furthest_point(struct search *search, int32_t limit)
{
    uint64_t last_step = limit == WIDE ? search->steps + WIDE_SEARCH_STEPS : UINT64_MAX;
    struct point best = {0, 0};
    *cell(search, best) = pass_equal(search, 0, 0);
    int32_t most = items_passed(search, best), all = search->left_length + search->right_length;
    for (int32_t d = 1; d <= limit; d++) {
        for (int32_t k = -d; k <= d; k++) {
            if (most == all || search->steps++ > last_step)
                return best;
            struct point at = {d, k};
            int32_t from, start = best_move(search, at, &from);
            *cell(search, at) = start == UNREACHED ? UNREACHED : pass_equal(search, start, k);
            if (start == UNREACHED)
                continue;
            int32_t passed = items_passed(search, at);
            if (passed > most || (passed == most && abs(k) < abs(best.diagonal))) {
                best = at;
                most = passed;
            }
        }
    }
    return best;
}

/* Fills in the diagonal after each number of differences. Returns how many items went unpaired. */
static int32_t trace_back(const struct search *search, struct point end, int32_t *diagonals)
{
    int32_t unpaired = 0;
    for (struct point at = end; at.differences > 0; at.differences--) {
        int32_t from = 0;
        best_move(search, at, &from);
        diagonals[at.differences] = at.diagonal;
        unpaired += from != at.diagonal;
        at.diagonal = from;
    }
    diagonals[0] = 0;
    return unpaired;
}

/* Whether the search stopped short with most items unpaired. */
static bool search_fails(struct search *search, int32_t limit, struct point *end,
                         int32_t *diagonals)
{
    *end = furthest_point(search, limit);
    int32_t unpaired = trace_back(search, *end, diagonals);
    bool one_is_over = *cell(search, *end) == search->left_length ||
                       *cell(search, *end) + end->diagonal == search->right_length;
    return !one_is_over && 2 * unpaired > items_passed(search, *end);
}

static void advance(struct search *search, struct point to)
{
    int32_t left = *cell(search, to), right = left + to.diagonal;
    search->left += left;
    search->left_length -= left;
    search->right += right;
    search->right_length -= right;
}

enum diff_quality seq_diff(struct diff_sequence left, struct diff_sequence right,
                           difference_handler *handle, void *state)
{
    size_t rows = MIN(WIDE, left.length + right.length) + 1;
    g_autofree int32_t *cells = g_new0(int32_t, rows * rows);
    g_autofree int32_t *diagonals = g_new(int32_t, rows);
    struct search search = {left.items, right.items, left.length, right.length, cells, 0};
    enum diff_quality quality = DIFF_BEST;
    uint64_t wide_steps = 0;

    while (search.left_length && search.right_length) {
        struct point end;
        bool failed = wide_steps < FIRST_BUDGET || search_fails(&search, NARROW, &end, diagonals);
        if (failed && wide_steps < WHOLE_BUDGET) {
            uint64_t before = search.steps;
            failed = search_fails(&search, WIDE, &end, diagonals);
            wide_steps += search.steps - before;
        }
        if (!is_end(&search, end)) {
            quality = failed ? DIFF_GAVE_UP : MAX(quality, DIFF_PIECEWISE);
            /* The last choices were made blind to what follows, so they are made again. */
            end.differences -= end.differences / 4;
            end.diagonal = diagonals[end.differences];
        }

        int32_t left_done = left.length - search.left_length;
        int32_t right_done = right.length - search.right_length;
        for (int32_t d = 0; d < end.differences; d++) {
            int32_t k = diagonals[d], at = reach(&search, d, k);
            handle(state, diagonals[d + 1] > k ? NO_PARTNER : left_done + at,
                   diagonals[d + 1] < k ? NO_PARTNER : right_done + at + k);
        }
        advance(&search, end);
    }
    for (int32_t i = left.length - search.left_length; i < left.length; i++)
        handle(state, i, NO_PARTNER);
    for (int32_t i = right.length - search.right_length; i < right.length; i++)
        handle(state, NO_PARTNER, i);
    return quality;
}
