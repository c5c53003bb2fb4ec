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

static void *find_sudo_user(G_GNUC_UNUSED void *unused)
{
    uint64_t uid, gid;
    if (geteuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
        return NULL;

    struct sudo_user *sudo_user = g_new0(struct sudo_user, 1);
    sudo_user->uid = uid;
    sudo_user->gid = gid;
    const struct passwd *entry = getpwuid(uid);
    if (entry) {
        sudo_user->name = g_strdup(entry->pw_name);
        sudo_user->home = g_strdup(entry->pw_dir);
        sudo_user->group_count = NGROUPS_MAX;
        sudo_user->groups = g_new(gid_t, NGROUPS_MAX);
        getgrouplist(sudo_user->name, gid, sudo_user->groups, &sudo_user->group_count);
    }
    return sudo_user;
}

const struct sudo_user *sudo_user_get(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, find_sudo_user, NULL);
}

void sudo_user_files_begin(void)
{
    const struct sudo_user *sudo_user = sudo_user_get();
    if (!sudo_user)
        return;
    /* The raw call changes this thread alone. Root needs no groups, so they are not put back. */
    syscall(SYS_setgroups, sudo_user->group_count, sudo_user->groups);
    setfsgid(sudo_user->gid);
    setfsuid(sudo_user->uid);
}

void sudo_user_files_end(void)
{
    if (!sudo_user_get())
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
}
