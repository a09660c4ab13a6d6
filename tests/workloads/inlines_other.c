/* A second unit for inlines.c, which LTO inlines across and dwz shares entries with. */
#include <stdlib.h>

#include "inlines.h"

void *volatile kept;

FRAME void landmark(struct totals *totals, int milliseconds)
{
    totals->calls++;
    kept = malloc(1 << 20);
    burn(milliseconds);
}

void other_unit(struct totals *totals, int milliseconds)
{
    middle(totals, milliseconds);
    totals->sum += 3;
}
