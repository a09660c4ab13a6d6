/* usage: lives STORY MILLISECONDS [ARGUMENT...]. Processes and threads that come, go and change. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static int milliseconds;

FRAME void *first_worker(void *unused)
{
    prctl(PR_SET_NAME, "first");
    burn(milliseconds);
    return unused;
}

FRAME void *second_worker(void *unused)
{
    prctl(PR_SET_NAME, "second");
    burn(milliseconds);
    return unused;
}

static void *sleeper(void *unused)
{
    pause();
    return unused;
}

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 65536);
    if (pthread_create(&thread, &attributes, function, NULL))
        abort();
    return thread;
}

/* Two busy threads, after that many that sleep. */
FRAME void threads(char **arguments)
{
    for (int left = *arguments ? atoi(*arguments) : 0; left > 0; left--)
        start(sleeper);
    pthread_t first = start(first_worker), second = start(second_worker);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

FRAME void *pool_worker(void *unused)
{
    burn(milliseconds);
    pause();
    return unused;
}

/* Waits for a line, then starts that many threads. Each works once and stays. Prints the CPU time used. */
FRAME void pool(char **arguments)
{
    getchar();
    for (int left = atoi(*arguments); left > 0; left--) {
        start(pool_worker);
        usleep(1000 * milliseconds);
    }
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    fflush(stdout);
    pause();
}

FRAME void main_exits(char **arguments)
{
    start(first_worker);
    pthread_exit(arguments);
}

FRAME void then_exec(char **arguments)
{
    burn(milliseconds);
    execv(arguments[0], arguments);
    abort();
}

FRAME void in_child(void)
{
    burn(milliseconds);
}

/* That many children, one after another. None calls exec, so their mappings are only inherited. */
FRAME void forks(char **arguments)
{
    for (int left = atoi(*arguments); left > 0; left--) {
        if (fork() == 0) {
            in_child();
            _exit(0);
        }
        wait(NULL);
    }
}

FRAME void renames(char **arguments)
{
    for (; *arguments; arguments++) {
        prctl(PR_SET_NAME, *arguments);
        burn(milliseconds);
    }
}

/* Loads builds of split.c in turn, each at the address that the last one left. */
FRAME void plugins(char **arguments)
{
    for (; *arguments; arguments++) {
        void *library = dlopen(*arguments, RTLD_NOW);
        void (*work)(int) = dlsym(library, "work");
        printf("%p\n", (void *)work);
        work(milliseconds);
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } stories[] = {
        {"threads", threads}, {"main_exits", main_exits}, {"then_exec", then_exec}, {"forks", forks},
        {"renames", renames}, {"plugins", plugins},       {"pool", pool},
    };
    for (size_t i = 0; argc > 2 && i < sizeof(stories) / sizeof(*stories); i++)
        if (strcmp(argv[1], stories[i].name) == 0) {
            milliseconds = atoi(argv[2]);
            stories[i].run(argv + 3);
            return 0;
        }
    return 2;
}
