#include "base/sudo_user.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/units.h"

static bool read_id(const char *variable, uint64_t *id)
{
    const char *text = g_getenv(variable);
    return text && parse_count(text, 0, UINT32_MAX - 1, id, NULL);
}

static void *find_invoker(G_GNUC_UNUSED void *unused)
{
    uint64_t uid, gid;
    if (geteuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
        return NULL;

    struct invoker *invoker = g_new0(struct invoker, 1);
    invoker->uid = uid;
    invoker->gid = gid;
    const struct passwd *entry = getpwuid(uid);
    if (entry) {
        invoker->name = g_strdup(entry->pw_name);
        invoker->home = g_strdup(entry->pw_dir);
        invoker->group_count = NGROUPS_MAX;
        invoker->groups = g_new(gid_t, NGROUPS_MAX);
        getgrouplist(invoker->name, gid, invoker->groups, &invoker->group_count);
    }
    return invoker;
}

const struct invoker *invoker_get(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, find_invoker, NULL);
}

void invoker_files_begin(void)
{
    const struct invoker *invoker = invoker_get();
    if (!invoker)
        return;
    /* The raw call changes this thread alone. Root needs no groups, so they are not put back. */
    syscall(SYS_setgroups, invoker->group_count, invoker->groups);
    setfsgid(invoker->gid);
    setfsuid(invoker->uid);
}

void invoker_files_end(void)
{
    if (!invoker_get())
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
}
