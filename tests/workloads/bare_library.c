/* A library for `lives plugins`. Its work() alone has no unwind entry. Only for x86-64. */
#include "burn.h"

__attribute__((used)) FRAME static void spin(int milliseconds)
{
    burn(milliseconds);
}

__asm__(".text; .globl work; .type work, @function\n"
        "work: push %rax; call spin; pop %rax; ret\n"
        ".size work, . - work");
