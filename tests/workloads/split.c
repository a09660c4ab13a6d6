/* usage: split MILLISECONDS. Spends three quarters of them in heavy() and one quarter in light(). */
#include <stdlib.h>

#include "burn.h"

/* The tests rename these to tell two builds apart. */
FRAME void heavy(void)
{
    burn(30);
}

FRAME void light(void)
{
    burn(10);
}

FRAME void work(int milliseconds)
{
    for (; milliseconds > 0; milliseconds -= 40) {
        heavy();
        light();
    }
}

int main(int argc, char **argv)
{
    work(argc > 1 ? atoi(argv[1]) : 0);
    return 0;
}
