/* usage: inlines MILLISECONDS. Spends them below two levels of inlining. Link it with inlines_other.c. */
#include <stdlib.h>

#include "inlines.h"

#ifdef WITH_DROPPED
/* With --gc-sections, its DWARF stays behind at address zero and reaches across the real code. */
void dropped(struct totals *totals)
{
    __asm__ volatile(".fill 20000, 1, 0x90");
    middle(totals, 50);
}
#endif

FRAME void outer(struct totals *totals, int milliseconds)
{
    if (__builtin_expect(milliseconds < 0, 0))
        abort();
    middle(totals, milliseconds); /* in outer */
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    struct totals totals = {0, 0, argv[0]};
    outer(&totals, argc > 1 ? atoi(argv[1]) : 0);
    other_unit(&totals, argc);
    return totals.calls < 0;
}
