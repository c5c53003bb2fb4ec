#include "debug/debugger.h"

#include "base/text.h"

FILE *debugger_output(const struct debugger *debugger)
{
    return debugger->options->keeps_stdout ? stdout : stderr;
}

void debugger_say(struct debugger *debugger, const char *format, ...)
{
    g_autofree char *line = FORMAT_ARGUMENTS(format);
    g_autofree char *printable = text_printable(line);
    fprintf(debugger_output(debugger), "%s\n", printable);
    fflush(debugger_output(debugger));
}
