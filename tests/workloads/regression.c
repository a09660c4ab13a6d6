/* Serves light requests at a steady pace. After SIGUSR1, each also runs a costly new check. */
#include <signal.h>
#include <unistd.h>

#include "burn.h"

enum {
    REQUESTS = 10000
};

static volatile sig_atomic_t regressed;

static void regress(int signal_number)
{
    regressed = signal_number;
}

FRAME void respond(void)
{
    burn(1);
}

FRAME void backtrack(void)
{
    burn(200);
}

FRAME void validate(void)
{
    backtrack();
    KEEP_FRAME();
}

FRAME void serve(void)
{
    if (regressed)
        validate();
    respond();
    KEEP_FRAME();
}

int main(void)
{
    signal(SIGUSR1, regress);
    alarm(300);
    for (int request = 0; request < REQUESTS; request++) {
        serve();
        usleep(regressed ? 0 : 100000);
    }
    return 0;
}
