#include "snapshot/resident/resident.h"

void resident_measure(G_GNUC_UNUSED const struct heap *heap,
                      G_GNUC_UNUSED const struct recorded_blocks *recorded,
                      G_GNUC_UNUSED GArray *records)
{
}
