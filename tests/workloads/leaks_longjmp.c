/* Its own malloc leaves by longjmp once. Then it leaks 100 bytes from deeper in the stack. */
#include <setjmp.h>
#include <stddef.h>

static jmp_buf escape;
static char arena[1 << 16];
static size_t used;
static void *volatile kept;

__attribute__((noipa)) void *malloc(size_t size)
{
    if (size > sizeof(arena) - used)
        longjmp(escape, 1);
    used += size;
    return arena + used - size;
}

__attribute__((noipa)) void free(void *block)
{
    kept = block;
}

__attribute__((noipa)) static void leak(void)
{
    kept = malloc(100);
}

int main(void)
{
    if (!setjmp(escape))
        kept = malloc(sizeof(arena) + 1);
    leak();
    return 0;
}
