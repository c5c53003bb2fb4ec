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

    struct sudo_user *user = g_new0(struct sudo_user, 1);
    user->uid = uid;
    user->gid = gid;
    const struct passwd *entry = getpwuid(uid);
    if (entry) {
        user->name = g_strdup(entry->pw_name);
        user->home = g_strdup(entry->pw_dir);
        user->group_count = NGROUPS_MAX;
        user->groups = g_new(gid_t, NGROUPS_MAX);
        getgrouplist(user->name, gid, user->groups, &user->group_count);
    }
    return user;
}

const struct sudo_user *sudo_user_get(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, find_sudo_user, NULL);
}

void sudo_user_files_begin(void)
{
    const struct sudo_user *user = sudo_user_get();
    if (!user)
        return;
    /* The raw call changes this thread alone. Root needs no groups, so they are not put back. */
    syscall(SYS_setgroups, user->group_count, user->groups);
    setfsgid(user->gid);
    setfsuid(user->uid);
}

void sudo_user_files_end(void)
{
    if (!sudo_user_get())
        return;
    setfsuid(geteuid());
    setfsgid(getegid());
}
