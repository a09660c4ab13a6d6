/*
 * Threads that wait without end. It prints a line once they have all started.
 *
 *     idlers reasons             one that never wakes for each reason
 *     idlers pool ALL ACTIVE     a server's pool, most of which is idle
 *     idlers service             a contended lock, sockets, pipes and timers, all in short waits
 *     idlers spin COUNT          threads that only want a CPU
 *     idlers stray FILE          sleeps with its frame pointer in a page of FILE that was never read
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A weak function is neither inlined nor cloned. The barrier keeps the last call from becoming a jump. */
#define FRAME __attribute__((weak))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void start(void *(*run)(void *), intptr_t argument, long count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &attributes, run, (void *)argument) != 0) // NOLINT(*int-to-ptr)
            exit(1);
}

FRAME void in_timer(long microseconds)
{
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
    KEEP_FRAME();
}

FRAME void in_lock(void)
{
    pthread_mutex_lock(&lock);
    KEEP_FRAME();
}

FRAME void in_pipe(int fd)
{
    if (read(fd, &(char){0}, 1) != 1)
        exit(1);
}

FRAME void in_socket(int fd)
{
    if (recv(fd, &(char){0}, 1, 0) != 1)
        exit(1);
}

FRAME void in_poll(int milliseconds)
{
    poll(NULL, 0, milliseconds);
    KEEP_FRAME();
}

FRAME void in_child(void)
{
    wait(NULL);
    KEEP_FRAME();
}

FRAME void *in_spin(void *unused)
{
    for (;;)
        KEEP_FRAME();
    return unused;
}

/* These hold the lock, or feed a descriptor, for a few milliseconds at a time. */
static void *use_lock(void *unused)
{
    for (;; in_poll(4)) {
        in_lock();
        in_timer(2000);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void *feed(void *fd)
{
    while (write((int)(intptr_t)fd, "x", 1) == 1)
        in_timer(random() % 10000);
    return NULL;
}

static void *read_pipe(void *fd)
{
    for (;; in_timer(2000))
        in_pipe((int)(intptr_t)fd);
    return NULL;
}

static void *read_socket(void *fd)
{
    for (;; in_poll(2))
        in_socket((int)(intptr_t)fd);
    return NULL;
}

static void start_readers(bool is_fed)
{
    int pipe_ends[2], socket_ends[2];
    if (pipe(pipe_ends) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) != 0)
        exit(1);
    start(read_pipe, pipe_ends[0], 1);
    start(read_socket, socket_ends[0], 1);
    start(feed, pipe_ends[1], is_fed);
    start(feed, socket_ends[1], is_fed);
}

static void *sleep_long(void *unused)
{
    for (;;)
        in_timer(1000000000000);
    return unused;
}

static void *poll_long(void *unused)
{
    for (;;)
        in_poll(-1);
    return unused;
}

static void *wait_for_child(void *unused)
{
    if (fork() == 0)
        for (;;)
            pause();
    in_child();
    return unused;
}

/* Each level takes about as much stack as a few frames of a real server. */
FRAME void serve(int depth, bool is_active) // NOLINT(misc-no-recursion)
{
    volatile char frame[300];
    frame[0] = 0;
    if (depth)
        serve(depth - 1, is_active);
    else if (is_active)
        in_timer(random() % 100000);
    else
        in_lock();
    frame[1] = frame[0];
}

static void *work(void *is_active)
{
    for (;;)
        serve(5 + (int)(random() % 20), is_active);
    return NULL;
}

FRAME void in_stray(const char *path)
{
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
    if (page == MAP_FAILED)
        exit(1);
    puts("ready");
    fflush(stdout);
    for (;;) {
#ifdef __x86_64__
        long result = SYS_poll;
        __asm__ volatile("xchg %1, %%rbp; syscall; xchg %1, %%rbp"
                         : "+a"(result), "+b"(page)
                         : "D"(0), "S"(0), "d"(20)
                         : "rcx", "r11", "memory");
#endif
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0, active = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (strcmp(mode, "reasons") == 0) {
        pthread_mutex_lock(&lock);
        start(use_lock, 0, 1);
        start_readers(false);
        start(sleep_long, 0, 1);
        start(poll_long, 0, 1);
        start(wait_for_child, 0, 1);
    } else if (strcmp(mode, "pool") == 0) {
        pthread_mutex_lock(&lock);
        start(work, false, count - active - 1);
        start(work, true, active);
    } else if (strcmp(mode, "service") == 0) {
        start(use_lock, 0, 8);
        for (int i = 0; i < 6; i++)
            start_readers(true);
    } else if (strcmp(mode, "spin") == 0) {
        start(in_spin, 0, count);
    } else if (strcmp(mode, "stray") == 0 && argc > 2) {
        in_stray(argv[2]);
    } else {
        return 2;
    }
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
