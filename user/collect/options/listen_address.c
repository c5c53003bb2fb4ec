#include "collect/options/listen_address.h"

#include <string.h>

#include "base/units.h"

#define LOOPBACK "127.0.0.1"

bool listen_address_parse(const char *text, struct listen_address *address, GError **error)
{
    const char *colon = strrchr(text, ':');
    g_autofree char *host = colon ? g_strndup(text, colon - text) : g_strdup(LOOPBACK);
    bool is_bracketed = *host == '[' && g_str_has_suffix(host, "]");
    if (is_bracketed)
        host[strlen(host) - 1] = '\0';
    const char *name = host + is_bracketed;
    uint64_t port;
    if (!parse_count(colon ? colon + 1 : text, 0, UINT16_MAX, &port, NULL) ||
        (!is_bracketed && strchr(name, ':')))
        return failure(error, "'%s' is not PORT, HOST:PORT or [IPV6]:PORT, with a port up to 65535",
                       text);
    /* Other servers take this for every interface, which must not happen by accident. */
    if (!*name)
        return failure(error, "'%s' names no host; give %u for loopback, or 0.0.0.0:%u for all",
                       text, (unsigned)port, (unsigned)port);
    address->port = port;
    return g_strlcpy(address->host, name, sizeof address->host) < sizeof address->host ||
           failure(error, "the host's name is too long");
}
