/* usage: hoard BLOCKS. Keeps that many small blocks and a few large ones, and frees others. */
#include <stdlib.h>

#define FRAME __attribute__((noinline))

static void *volatile kept;

FRAME void keep_small(int blocks)
{
    for (int i = 0; i < blocks; i++)
        kept = malloc(200);
}

FRAME void keep_large(void)
{
    for (int i = 0; i < 4; i++)
        kept = calloc(1, 1 << 20);
}

FRAME void churn(void)
{
    for (int i = 0; i < 1000; i++) {
        kept = malloc(4000);
        free(kept);
    }
}

int main(int argc, char **argv)
{
    keep_small(argc > 1 ? atoi(argv[1]) : 0);
    keep_large();
    churn();
    return 0;
}
