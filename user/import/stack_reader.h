/* Turns the two cells of a stack (stack_text.h), or msMemScope's, back into records. */
#pragma once

#include "session/writer.h"

struct stack_reader;

struct stack_reader *stack_reader_new(struct session_writer *writer);
void stack_reader_free(struct stack_reader *reader);
DEFINE_OWNED(stack_reader, stack_reader_free)

/* Defines any new frames. A line of no known form is a function's name. Modifies the cells. */
uint32_t stack_reader_read(struct stack_reader *reader, char *python, char *native);
