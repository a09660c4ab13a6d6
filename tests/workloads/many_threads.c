/*
 * many_threads COUNT ACTIVE [rotate]: of COUNT threads, ACTIVE wake 20 times a second, and the rest sleep.
 * With rotate, the same number of wake-ups goes round all of them, as in a pool that takes turns.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

FRAME void *work(void *turn)
{
    for (;;)
        if (sem_wait(turn) == 0)
            FOR_MILLISECONDS (0.02)
                KEEP_FRAME();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long count = strtol(argv[1], NULL, 10), active = strtol(argv[2], NULL, 10);
    static sem_t turns[20000];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    alarm(900);
    for (long i = 0; i < count; i++)
        if (sem_init(&turns[i], 0, 0) != 0 ||
            pthread_create(&(pthread_t){0}, &attributes, work, &turns[i]) != 0)
            return 1;
    puts("ready");
    fflush(stdout);
    for (long next = 0;; usleep(active ? 50000 : 900000000))
        for (long i = 0; i < active; i++)
            sem_post(&turns[argc > 3 ? next++ % count : i * (count / active)]);
}
