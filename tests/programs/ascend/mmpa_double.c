/* A double of libmmpa, after hicann/runtime's src/mmpa/src/mmpa_linux_env.c. */
#include "../truth.h"
#include "ascend.h"

SITE char *mmSysGetEnv(int id)
{
    return getenv(id == 3000 ? "ASCEND_RT_VISIBLE_DEVICES" : "PATH");
}
