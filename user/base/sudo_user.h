/* Under sudo, the program runs as the user who invoked it and files are made as that user. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct sudo_user {
    uid_t uid;
    gid_t gid;
    char *name, *home; /* NULL when the user has no passwd entry */
    gid_t *groups;
    int group_count;
};

/* NULL unless this process is root by way of sudo. */
const struct sudo_user *sudo_user_get(void);

/* Between these calls the calling thread reaches files as the sudo user. No-ops without sudo. */
void sudo_user_files_begin(void);
void sudo_user_files_end(void);
