/* A program with no libc, whose _start has no unwind entry. It links in the order written. */
#include "burn.h"

static volatile long total;

FRAME void framed(void)
{
    static void (*volatile nothing)(void);
    if (nothing)
        nothing();
    KEEP_FRAME();
}

/* It needs no frame, and lies between two functions that set one up. */
FRAME void leaf(void)
{
    for (int i = 0; i < 100000; i++)
        KEEP_FRAME();
}

FRAME void middle(void)
{
    leaf();
    total++;
}

FRAME void run(void)
{
    for (int i = 0; i < 4000; i++)
        middle();
    __asm__ volatile("syscall" ::"a"(60), "D"(0));
}

__asm__(".text\n.globl _start\n.type _start, @function\n"
        "_start: xor %ebp, %ebp\nand $-16, %rsp\ncall run\nhlt\n.size _start, . - _start");
