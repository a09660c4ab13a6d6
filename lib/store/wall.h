/* Wall-clock time is not stored. It is put together from the streams of waits and of CPU time. */
#pragma once

#include "lib/store/smol.h"

/* Fills @profile, which is new, as `record --wall` would. It covers only the time that has waits. */
struct error *wall_read(struct stream_reader reader, struct smol_selection selection,
                        struct profile *profile);
