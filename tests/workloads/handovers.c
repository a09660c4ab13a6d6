/* usage: handovers STORY [ARGUMENT...]. Code that runs on a stack, or from memory, that other code set up. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum {
    MILLISECONDS = 100,
    PAGE = 4096
};

FRAME void leaf(void)
{
    burn(MILLISECONDS);
}

FRAME void coroutine(void)
{
    leaf();
    KEEP_FRAME();
}

static void switch_stacks(void)
{
    static char stack[16 * PAGE];
    ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    away.uc_link = &home;
    makecontext(&away, coroutine, 0);
    swapcontext(&home, &away);
}

/* As a runtime does that never maps memory both writable and executable. */
FRAME void generate(void)
{
#ifdef __aarch64__
    /* stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret */
    static const unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#else
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif
    int fd = memfd_create("code", 0);
    if (write(fd, code, sizeof(code)) > 0)
        ((void (*)(void (*)(void)))mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0))(leaf);
    KEEP_FRAME();
}

static void *load(void *path)
{
    return dlopen(path, RTLD_NOW);
}

/* After a line of input, other threads load builds of split.c in turn, and this one runs them. */
FRAME void plugins(char **paths)
{
    puts("ready");
    fflush(stdout);
    for (getchar(); *paths; paths++) {
        pthread_t loader;
        void *library;
        pthread_create(&loader, NULL, load, *paths);
        pthread_join(loader, &library);
        ((void (*)(int))dlsym(library, "work"))(MILLISECONDS);
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    const char *story = argc > 1 ? argv[1] : "";
    if (strcmp(story, "coroutine") == 0)
        switch_stacks();
    else if (strcmp(story, "generate") == 0)
        generate();
    else if (strcmp(story, "plugins") == 0)
        plugins(argv + 2);
    else
        return 2;
    return 0;
}
