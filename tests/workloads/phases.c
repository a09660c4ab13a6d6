/* Spins in early() until SIGUSR1, and then in late(), for which a walker has no rules yet. */
#include <signal.h>

#include "burn.h"

static volatile sig_atomic_t is_late;

static void move_on(int signal)
{
    is_late = signal;
}

FRAME void early(void)
{
    burn(5);
}

FRAME void late(void)
{
    burn(5);
}

int main(void)
{
    signal(SIGUSR1, move_on);
    for (;;) {
        if (is_late)
            late();
        else
            early();
    }
}
