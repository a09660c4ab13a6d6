/* Workers that share a lock. After SIGUSR1, the main thread takes it and never lets go. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "burn.h"

enum {
    WORKERS = 4
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

FRAME void update_ledger(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    KEEP_FRAME();
}

static void *work(void *unused)
{
    for (;;) {
        burn(1);
        update_ledger();
        usleep(20000);
    }
    return unused;
}

int main(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&(pthread_t){0}, NULL, work, NULL);
    sigwait(&signals, &(int){0});
    pthread_mutex_lock(&lock);
    return pause();
}
