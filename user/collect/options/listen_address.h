/* The value of --listen. */
#pragma once

#include <netdb.h>

#include "base/error.h"

struct listen_address {
    char host[NI_MAXHOST]; /* empty without --listen */
    uint16_t port;         /* 0 for any that is free */
};

/* PORT, HOST:PORT or [IPV6]:PORT. */
bool listen_address_parse(const char *text, struct listen_address *address, GError **error);
