/*
 * Runs builds of phases.c as plugins. It obeys lines on its input, and answers each with an empty one:
 * "load PATH", "run" for each plugin once, "unload" for all, and "fork" for a child that runs now and then.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

static void *plugins[1024];
static size_t count;

FRAME void run_all(void)
{
    for (size_t i = 0; i < count; i++)
        ((void (*)(void))dlsym(plugins[i], "early"))();
}

FRAME void run_now_and_then(void)
{
    for (unsigned turn = (unsigned)getpid();; turn++) {
        usleep(turn * 2654435761U % 2000000);
        burn(0.4);
    }
}

int main(void)
{
    for (char line[4096]; fgets(line, sizeof(line), stdin); puts(""), fflush(stdout)) {
        line[strcspn(line, "\n")] = '\0';
        if (strcmp(line, "run") == 0) {
            run_all();
        } else if (strcmp(line, "unload") == 0) {
            while (count)
                dlclose(plugins[--count]);
        } else if (strcmp(line, "fork") == 0) {
            if (fork() == 0)
                run_now_and_then();
        } else if (!(plugins[count++] = dlopen(line + strlen("load "), RTLD_NOW))) {
            abort();
        }
    }
    return 0;
}
