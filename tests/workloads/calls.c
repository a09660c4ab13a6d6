/* usage: calls MILLISECONDS. Functions so short that most samples fall in a prologue or an epilogue. */
#include <stdlib.h>

#include "burn.h"

static volatile long total;

/* Where calls push nothing, it has no frame at all. */
FRAME void leaf(void)
{
    for (int i = 0; i < 3; i++)
        total++;
}

FRAME void inner(void)
{
    volatile long locals[20];
    locals[0] = total;
    leaf();
    total = locals[0];
}

FRAME void outer(void)
{
    inner();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    FOR_MILLISECONDS (argc > 1 ? atoi(argv[1]) : 0) {
        for (int i = 0; i < 20000; i++)
            outer();
    }
    return 0;
}
