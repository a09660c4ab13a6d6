/*
 * Waits in known ways. A loaded machine stretches waits, so each mode prints what it measured:
 * a function, its microseconds off the CPU, and its microseconds in all.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The barrier keeps the last call from becoming a jump. */
#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static long count, stack_bytes;

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static void timed(const char *name, void (*function)(void))
{
    int64_t start = now(), cpu_start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    function();
    long long on_cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start, all = now() - start;
    printf("%s %lld %lld\n", name, (all - on_cpu) / 1000, all / 1000);
}
#define TIMED(function) timed(#function, function)

static void pass_byte(int to)
{
    if (write(to, "x", 1) != 1)
        exit(1);
}

static FRAME void in_pipe(void)
{
    char byte;
    if (read(there[0], &byte, 1) != 1)
        exit(1);
}

static FRAME void in_lock(void)
{
    pthread_mutex_lock(&lock);
    KEEP_FRAME();
}

static FRAME void in_sleep(void)
{
    usleep(300000);
    KEEP_FRAME();
}

static FRAME void in_naps(void)
{
    for (int i = 0; i < 100; i++)
        usleep(1000);
}

static FRAME void in_spin(void)
{
    for (int64_t end = now() + 400000000; now() < end;)
        ;
}

/* The parent waits as it would for a disk: no signal but SIGKILL ends it. */
static FRAME void in_vfork(void)
{
    if (vfork() == 0) { // NOLINT(*vfork)
        usleep(100000); // NOLINT(*.Vfork)
        _exit(0);
    }
    KEEP_FRAME();
}

static FRAME void in_pause(void)
{
    for (;;)
        pause();
}

static void *read_pipe(void *unused)
{
    TIMED(in_pipe);
    return unused;
}

static void *take_lock(void *unused)
{
    TIMED(in_lock);
    return unused;
}

static void known(void)
{
    pthread_t reader, locker;
    pthread_mutex_lock(&lock);
    pthread_create(&reader, NULL, read_pipe, NULL);
    pthread_create(&locker, NULL, take_lock, NULL);
    TIMED(in_sleep);
    pthread_mutex_unlock(&lock);
    TIMED(in_naps);
    TIMED(in_vfork);
    TIMED(in_spin);
    pass_byte(there[1]);
    pthread_join(reader, NULL);
    pthread_join(locker, NULL);
}

/* Runs @function under @stack_bytes of stack that is all in memory. */
static FRAME void descend(long bytes, void (*function)(void)) // NOLINT(misc-no-recursion)
{
    volatile char frame[1000];
    frame[0] = 0;
    if (bytes > 0)
        descend(bytes - 1024, function);
    else
        function();
    frame[1] = frame[0];
}

static void work(void)
{
    for (int64_t end = now() + 48000; now() < end;)
        ;
}

static FRAME void in_echo(void)
{
    for (long i = 0; i < count; i++) {
        in_pipe();
        work();
        pass_byte(back[1]);
    }
}

static void *echo(void *unused)
{
    descend(stack_bytes, in_echo);
    return unused;
}

static FRAME void in_rally(void)
{
    for (long i = 0; i < count; i++) {
        char byte;
        work();
        pass_byte(there[1]);
        if (read(back[0], &byte, 1) != 1)
            exit(1);
    }
}

/* Two threads take turns. On one CPU they switch 20,000 times a second. */
static void rally(void)
{
    pthread_t partner;
    pthread_create(&partner, NULL, echo, NULL);
    descend(stack_bytes, in_rally);
    pthread_join(partner, NULL);
}

static FRAME void in_blinks(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (long i = 0; i < count; i++)
        usleep(50);
}

static void *stay(void *unused)
{
    descend(stack_bytes, in_pause);
    return unused;
}

static FRAME void in_calls(void)
{
    int64_t start = now();
    for (long i = 0; i < count; i++) {
        while (now() < start + i * 100000)
            ;
        syscall(SYS_getppid);
    }
}

/* For a network namespace of its own, in which nothing listens. */
static FRAME void in_drops(void)
{
    struct sockaddr_in to = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    for (long i = 0; i < count; i++) {
        for (int64_t end = now() + 90000; now() < end;)
            ;
        sendto(fd, "x", 1, 0, (struct sockaddr *)&to, sizeof(to));
    }
}

static FRAME void in_burst(void)
{
    for (long i = 0; i < count; i++)
        syscall(SYS_getppid);
}

static FRAME void in_faults(void)
{
    char *pages =
        mmap(NULL, (size_t)count * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, (size_t)count * 4096, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        ((volatile char *)pages)[i * 4096] = 1;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    stack_bytes = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (pipe(there) != 0 || pipe(back) != 0)
        return 1;
    if (strcmp(mode, "known") == 0) {
        known();
    } else if (strcmp(mode, "rally") == 0) {
        TIMED(rally);
    } else if (strcmp(mode, "blinks") == 0) {
        TIMED(in_blinks);
    } else if (strcmp(mode, "calls") == 0) {
        TIMED(in_calls); /* 10,000 a second. */
    } else if (strcmp(mode, "drops") == 0) {
        TIMED(in_drops);
    } else if (strcmp(mode, "burst") == 0) {
        TIMED(in_burst);
    } else if (strcmp(mode, "faults") == 0) {
        TIMED(in_faults);
    } else if (strcmp(mode, "stuck") == 0) {
        pthread_t thread;
        for (long i = 0; i < count; i++)
            pthread_create(&thread, NULL, stay, NULL);
        stay(NULL);
    } else {
        return 2;
    }
    return 0;
}
