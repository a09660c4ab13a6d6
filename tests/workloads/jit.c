/*
 * usage: jit MILLISECONDS [OWNER_OF_THE_MAP]
 * Runs generated code named "first" for three quarters of them, and then "second" at the same address.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

/* With a frame pointer, counts %rdi down to zero. */
static const unsigned char loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static void run(FILE *map, void *code, const char *name, int milliseconds)
{
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), name);
    fflush(map);
    FOR_MILLISECONDS (milliseconds)
        ((void (*)(long))code)(1000000);
}

FRAME void run_first(FILE *map, void *code, int milliseconds)
{
    run(map, code, "first", milliseconds);
    KEEP_FRAME();
}

FRAME void run_second(FILE *map, void *code, int milliseconds)
{
    run(map, code, "second", milliseconds);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc < 2 || !map || code == MAP_FAILED || (argc > 2 && fchown(fileno(map), atoi(argv[2]), -1) != 0))
        return 1;
    memcpy(code, loop, sizeof(loop));
    run_first(map, code, atoi(argv[1]) * 3 / 4);
    run_second(map, code, atoi(argv[1]) / 4);
    return unlink(path);
}
