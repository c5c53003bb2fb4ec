#include "base/source_location.h"

#include <glib.h>

void source_location_clear(void *location)
{
    g_free((char *)((struct source_location *)location)->function);
    g_free((char *)((struct source_location *)location)->file);
}
