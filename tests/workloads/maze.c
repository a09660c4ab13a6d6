/* usage: maze. Until it is killed, takes a new path of 300 calls for almost every sample. */
#include <stdint.h>

#include "burn.h"

enum {
    DEPTH = 300
};

static volatile uint64_t turns[2];

void left(int depth, uint64_t path);
void right(int depth, uint64_t path);

static inline __attribute__((always_inline)) void descend(int depth, uint64_t path)
{
    path = path * 6364136223846793005 + 1442695040888963407;
    if (depth)
        (path >> 63 ? left : right)(depth - 1, path);
    else
        for (int i = 0; i < 20000; i++)
            turns[0]++;
}

FRAME void left(int depth, uint64_t path)
{
    descend(depth, path);
    turns[0]++;
}

FRAME void right(int depth, uint64_t path)
{
    descend(depth, path);
    turns[1]++;
}

int main(void)
{
    for (uint64_t seed = 0;; seed++)
        left(DEPTH, seed);
}
