/*
 * usage: self_timed LOG steady|processes|threads. Works about a third of the time, in that way. After each
 * round it appends the wall clock and its own CPU time so far, children included, in seconds.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double children_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

FRAME void *briefly(void *unused)
{
    burn(3);
    return unused;
}

static void work(const char *way)
{
    pthread_t thread;
    if (strcmp(way, "processes") == 0) {
        if (fork() == 0)
            execl("/proc/self/exe", "self_timed", NULL);
        wait(NULL);
    } else if (strcmp(way, "threads") == 0 && pthread_create(&thread, NULL, briefly, NULL) == 0) {
        pthread_join(thread, NULL);
    } else {
        briefly(NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return briefly(NULL) != NULL;
    int log = open(argv[1], O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    for (;;) {
        for (int i = 0; i < 4; i++)
            work(argv[2]);
        dprintf(log, "%f %f\n", seconds(CLOCK_REALTIME),
                seconds(CLOCK_PROCESS_CPUTIME_ID) + children_seconds());
        usleep(25000);
    }
}
