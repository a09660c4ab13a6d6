/* Inlined calls at known lines. Tests find each line by the comment on it. */
#pragma once

#include "burn.h"

#define INLINED __attribute__((always_inline)) static inline

struct totals {
    long calls, sum;
    const char *label;
};

FRAME void landmark(struct totals *totals, int milliseconds);
void other_unit(struct totals *totals, int milliseconds);

INLINED void inner(struct totals *totals, int milliseconds)
{
    totals->sum += milliseconds;
    landmark(totals, milliseconds); /* in inner */
    totals->sum ^= totals->calls;
}

INLINED void middle(struct totals *totals, int milliseconds)
{
    for (int i = 0; i < milliseconds; i += 10)
        inner(totals, 10); /* in middle */
}
