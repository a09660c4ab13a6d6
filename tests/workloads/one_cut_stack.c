/* Sleeps, allocates and makes system calls, all on one stack that is too deep to be walked to its root. */
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

void *volatile kept;

FRAME void descend(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        descend(depth - 1);
    for (int i = 0; i < 500 && !depth; i++) {
        usleep(400);
        kept = malloc(100);
        getppid();
    }
    KEEP_FRAME();
}

int main(void)
{
    descend(5000);
    return 0;
}
