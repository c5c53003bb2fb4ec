/* With no trapper, there are no accesses to decode. */
#include "code/access.h"

struct access_decoder *access_decoder_new(void)
{
    return NULL;
}

void access_decoder_free(G_GNUC_UNUSED struct access_decoder *decoder)
{
}

const GArray *access_decoder_run(G_GNUC_UNUSED struct access_decoder *decoder,
                                 G_GNUC_UNUSED const struct trapped_state *state)
{
    return NULL;
}
