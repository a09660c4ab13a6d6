/* usage: stacks SHAPE MILLISECONDS [DEPTH]. Spins under a stack that is hard to walk or to name. */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "burn.h"

#ifdef __aarch64__
#define ILLEGAL "udf 0"
#define JUMP "b"
#define COUNT_DOWN "subs x0, x0, 1\nnop\nb.ne"
#else
#define ILLEGAL "ud2"
#define JUMP "jmp"
#define COUNT_DOWN "dec %rdi\nnop\njnz"
#endif

static int milliseconds, depth;
static volatile sig_atomic_t handled;

FRAME void leaf(void)
{
    burn(milliseconds);
}

FRAME void recurse(int left)
{
    if (left > 1)
        recurse(left - 1);
    else
        leaf();
    KEEP_FRAME();
}

FRAME void deep(void)
{
    recurse(depth);
    KEEP_FRAME();
}

/* Its frame is larger than the most stack that the kernel will copy. */
FRAME void huge(void)
{
    char buffer[200000];
    leaf();
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

/* DEPTH is in KiB here, and all of it is in use. */
FRAME void padded(void)
{
    char *buffer = memset(alloca((size_t)depth << 10), 1, (size_t)depth << 10);
    __asm__ volatile("" : : "r"(buffer) : "memory");
    leaf();
    KEEP_FRAME();
}

static void *run_padded(void *unused)
{
    padded();
    return unused;
}

FRAME void padded_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_padded, NULL) == 0)
        pthread_join(thread, NULL);
}

/* Not even the page of the stack pointer has been touched. */
FRAME void spin_above_nothing(long count)
{
    char buffer[48 << 10];
    while (count--)
        __asm__ volatile("" : : "r"(buffer));
}

FRAME void untouched(void)
{
    FOR_MILLISECONDS (milliseconds) {
        spin_above_nothing(1000000);
    }
}

#ifdef __x86_64__
/* It keeps its caller's frame pointer below the stack pointer. */
void borrows_rbp(long count);
__asm__(".text\n.type borrows_rbp, @function\nborrows_rbp: .cfi_startproc\nmov %rbp, -120(%rsp)\n"
        ".cfi_offset rbp, -128\nxor %ebp, %ebp\n1: " COUNT_DOWN " 1b\nmov -120(%rsp), %rbp\n"
        ".cfi_restore rbp\nret\n.cfi_endproc\n.size borrows_rbp, . - borrows_rbp\n");

FRAME void red_zone(void)
{
    char *variable = alloca((size_t)depth + 64);
    FOR_MILLISECONDS (milliseconds) {
        borrows_rbp(1000000);
    }
    __asm__ volatile("" : : "r"(variable) : "memory");
}
#endif

/* gcc describes this frame with DWARF expressions, not with an offset from a register. */
FRAME void realigned(void)
{
    _Alignas(256) char aligned[256];
    char *variable = alloca((size_t)depth + 64);
    leaf();
    __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
}

FRAME void handler(int number)
{
    leaf();
    handled = number;
}

FRAME void interrupted(void)
{
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
    while (!handled)
        KEEP_FRAME();
}

static void note_signal(int number)
{
    handled = number;
}

FRAME void signalled(void)
{
    signal(SIGUSR1, note_signal);
    FOR_MILLISECONDS (milliseconds) {
        for (int i = 0; i < 100; i++)
            raise(SIGUSR1);
    }
}

/* The fault is at its first byte, so subtracting 1 from that address would name another function. */
void faults_at_once(void);
__asm__(".text\n.type before_fault, @function\nbefore_fault: ret\n.size before_fault, . - before_fault\n"
        ".type faults_at_once, @function\nfaults_at_once: .cfi_startproc\n" ILLEGAL "\n.cfi_endproc\n"
        ".size faults_at_once, . - faults_at_once\n");

FRAME __attribute__((noreturn)) void never_returns(int status)
{
    leaf();
    _exit(status == SIGILL ? 0 : status);
}

FRAME void faulting(void)
{
    signal(SIGILL, never_returns);
    faults_at_once();
    KEEP_FRAME();
}

/* The call is its last instruction, so the return address lies outside it. */
FRAME void ends_in_call(void)
{
    never_returns(0);
}

FRAME void in_vdso(void)
{
    struct timespec now;
    FOR_MILLISECONDS (milliseconds) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

static void leave(int number)
{
    _exit(number != SIGPROF);
}

/* A PLT entry is one jump, which samples may never hit. This one is made to jump to itself. */
FRAME void through_plt(void)
{
    char *entry;
#ifdef __aarch64__
    /* The entry is adrp x16; ldr x17, [x16, N]. A branch shows where it is. */
    const int *branch;
    __asm__("adr %0, 1f\nb 2f\n1: b getppid\n2:" : "=r"(branch));
    const int *code = branch + (*branch << 6 >> 6);
    long pages = (code[0] << 8 >> 13) * 4 + (code[0] >> 29 & 3);
    entry = (char *)code;
    memcpy(entry - (long)entry % 4096 + pages * 4096 + (code[1] >> 10 & 0xfff) * 8L, &entry, sizeof(entry));
#else
    int distance;
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(entry));
    memcpy(&distance, entry + 2, sizeof(distance));
    memcpy(entry + 6 + distance, &entry, sizeof(entry));
#endif
    signal(SIGPROF, leave);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = milliseconds * 1000}, NULL);
    getppid();
    KEEP_FRAME();
}

FRAME void in_kernel(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/urandom", O_RDONLY);
    FOR_MILLISECONDS (milliseconds) {
        if (read(fd, buffer, sizeof(buffer)) < 0)
            abort();
    }
}

/* The loop lies just past the end of a function, where no symbol covers it. */
void neighbour(long count);
__asm__(".text\n.type neighbour, @function\nneighbour: .cfi_startproc\n" JUMP " 1f\n.cfi_endproc\n"
        ".size neighbour, . - neighbour\n.cfi_startproc\n1: " COUNT_DOWN " 1b\nret\n.cfi_endproc\n");

FRAME void in_gap(void)
{
    FOR_MILLISECONDS (milliseconds) {
        neighbour(1000000);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        {"deep", deep},           {"huge", huge},
        {"realigned", realigned}, {"interrupted", interrupted},
        {"faulting", faulting},   {"ends_in_call", ends_in_call},
        {"in_vdso", in_vdso},     {"through_plt", through_plt},
        {"in_kernel", in_kernel}, {"in_gap", in_gap},
        {"padded", padded},       {"padded_thread", padded_thread},
        {"untouched", untouched}, {"signalled", signalled},
#ifdef __x86_64__
        {"red_zone", red_zone},
#endif
    };
    for (size_t i = 0; argc > 2 && i < sizeof(shapes) / sizeof(*shapes); i++)
        if (strcmp(argv[1], shapes[i].name) == 0) {
            milliseconds = atoi(argv[2]);
            depth = argc > 3 ? atoi(argv[3]) : 0;
            shapes[i].run();
            return 0;
        }
    return 2;
}
