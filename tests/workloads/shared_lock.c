/* Workers share a mutex, beside a pool that never has work. While the file "hold" exists, it is held for
 * long. */
#include <pthread.h>
#include <unistd.h>

#include "burn.h"

enum {
    WORKERS = 6,
    IDLERS = 20
};

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;

FRAME void update_stock(void)
{
    pthread_mutex_lock(&stock);
    KEEP_FRAME();
    pthread_mutex_unlock(&stock);
    KEEP_FRAME();
}

FRAME void *serve(void *unused)
{
    for (;;) {
        usleep(30000);
        burn(1);
        update_stock();
    }
    return unused;
}

FRAME void *wait_for_work(void *unused)
{
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&has_work, &queue);
    return unused;
}

FRAME void take_inventory(void)
{
    pthread_mutex_lock(&stock);
    usleep(400000);
    pthread_mutex_unlock(&stock);
    KEEP_FRAME();
}

int main(void)
{
    alarm(300);
    for (int i = 0; i < WORKERS + IDLERS; i++)
        pthread_create(&(pthread_t){0}, NULL, i < WORKERS ? serve : wait_for_work, NULL);
    for (;;) {
        if (access("hold", F_OK) == 0)
            take_inventory();
        usleep(20000);
    }
}
