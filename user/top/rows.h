/* The wording of each part of the view. */
#pragma once

#include "top/view.h"

/* The program, the time, and why the figures may be incomplete. */
void rows_add_title(struct lines *lines, const struct reading *reading, bool view_is_paused);
void rows_add_scope_heading(struct lines *lines);
void rows_add_scope(struct lines *lines, const struct scope *scope, bool is_chosen);
void rows_add_stack_heading(struct lines *lines, const struct scope *scope, enum stack_order order);
void rows_add_stack(struct lines *lines, const struct reading *reading, const struct scope *scope,
                    const struct stack_reading *stack, bool is_selected);
/* For a stack that is open. */
void rows_add_stack_figures(struct lines *lines, const struct stack_reading *stack);
/* The first frame that is no wrapper is LINE_STRONG. */
void rows_add_frames(struct lines *lines, const struct reading *reading,
                     const struct stack_reading *stack);
