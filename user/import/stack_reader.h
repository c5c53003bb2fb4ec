/* Turns the two cells of a stack (stack_text.h), or msMemScope's, back into records. */
#pragma once

#include "session/writer.h"

struct stack_reader;

struct stack_reader *stack_reader_new(struct session_writer *writer);
void stack_reader_free(struct stack_reader *reader);
DEFINE_OWNED(stack_reader, stack_reader_free)

/* Defines what is new in it. A line of no known form is a function's name. The cells are spoilt. */
uint32_t stack_reader_read(struct stack_reader *reader, char *python, char *native);
