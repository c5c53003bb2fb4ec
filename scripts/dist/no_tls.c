/*
 * Debian's libmicrohttpd is built with GnuTLS, which memtrace never asks it to use. It calls the
 * first two functions at its start and end, and dist.mk links all the others to the third.
 */

#include <stdlib.h>

int gnutls_global_init(void);
void gnutls_global_deinit(void);
void abort_without_tls(void);

int gnutls_global_init(void)
{
    return 0;
}

void gnutls_global_deinit(void)
{
}

void abort_without_tls(void)
{
    abort();
}
