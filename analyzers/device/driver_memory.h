/* Which device ledger goes with a driver's. */
#pragma once

#include "replay/replay.h"

/* `*api` is NULL if no call allocated on the driver's device. False if that cannot be told. */
bool driver_memory_find_api(const struct replay *replay, const struct ledger *driver,
                            const struct ledger **api);
