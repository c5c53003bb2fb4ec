#include "collect/supervisor/pid_table.h"

#include <errno.h>
#include <signal.h>

#define ADDITIONS_PER_PASS 256

static gboolean is_gone(void *pid, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *unused)
{
    return kill(GPOINTER_TO_INT(pid), 0) != 0 && errno == ESRCH;
}

void pid_table_insert(GHashTable *table, pid_t pid, void *value)
{
    if (g_hash_table_insert(table, GINT_TO_POINTER(pid), value) &&
        g_hash_table_size(table) % ADDITIONS_PER_PASS == 0)
        g_hash_table_foreach_remove(table, is_gone, NULL);
}
