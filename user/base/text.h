/* Text that comes from users or from the traced program. */
#pragma once

/* Valid UTF-8 with every control character spelt out, so it is inert on a terminal. Free it. */
char *text_printable(const char *text);
