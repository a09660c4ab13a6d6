/* Leaks memory in the known way that its first argument names. See main(). */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI)

#define SEPARATE __attribute__((noinline))

enum {
    THREADS = 4
};

static volatile size_t too_much = (size_t)1 << 62;

/* Keeps the compiler from removing an allocation. */
static void *use(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

SEPARATE static void five(void)
{
    for (int i = 0; i < 5; i++) {
        use(malloc(16)); /* The leak. */
        free(use(malloc(32)));
    }
}

SEPARATE static void *tangle(void *handed_over)
{
    free(handed_over);
    for (size_t i = 1; i <= 40; i++) {
        void *chain = NULL, *aligned = NULL;
        for (size_t size = i; size < 300000; size *= 9)
            chain = use(realloc(use(chain), size));
        if (use(realloc(use(chain), too_much)) || use(malloc(too_much)) || use(calloc(too_much, too_much)) ||
            posix_memalign(&aligned, 64, 3 * i) || !posix_memalign(&aligned, 64, too_much))
            abort();
        void *blocks[] = {chain,         aligned, calloc(i, 7), aligned_alloc(32, 32 * i), memalign(128, i),
                          strdup("text")};
        for (size_t j = 0; j < sizeof(blocks) / sizeof(*blocks); j++)
            if (use(blocks[j]) && (i + j) % 3)
                free(blocks[j]);
        free(use(realloc(use(malloc(i)), 0)));
    }
    return NULL;
}

SEPARATE static void tangle_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, tangle, malloc(100));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Half comes through realloc, which calls malloc in its turn. */
SEPARATE static void gigabyte(void)
{
    for (int i = 0; i < 25000; i++) {
        use(malloc(10000));
        use(realloc(use(NULL), 30000));
        free(use(malloc(5000)));
    }
}

SEPARATE static void sizeable(void)
{
    for (int i = 0; i < 5000; i++)
        free(use(malloc(16)));
    for (int i = 0; i < 3; i++)
        use(malloc(50000));
}

SEPARATE static void young(void)
{
    use(malloc(1000));
}

static void wait_for_a_line(void)
{
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

SEPARATE static void churn(long rounds)
{
    void *blocks[64] = {0};
    wait_for_a_line();
    clock_t start = clock();
    for (long i = 0; i < rounds; i++) {
        free(blocks[i % 64]);
        blocks[i % 64] = use(malloc(16 + (size_t)i % 1000));
    }
    printf("%f\n", (double)(clock() - start) * 1e6 / CLOCKS_PER_SEC / (double)rounds);
}

SEPARATE static void hoard(long count)
{
    wait_for_a_line();
    for (long i = 0; i < count; i++)
        use(malloc(16));
}

static pthread_t main_thread;

SEPARATE static void *outlive_main(void *handed_over)
{
    pthread_join(main_thread, NULL);
    usleep(100000); /* A thread is joined a moment before it has gone. */
    wait_for_a_line();
    free(handed_over);
    five();
    return NULL;
}

SEPARATE static void orphan(void)
{
    pthread_t thread;
    main_thread = pthread_self();
    pthread_create(&thread, NULL, outlive_main, use(malloc(7777)));
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "five")) {
        five();
    } else if (!strcmp(mode, "tangle")) {
        tangle_threads();
    } else if (!strcmp(mode, "gigabyte")) {
        gigabyte();
    } else if (!strcmp(mode, "sizeable")) {
        sizeable();
    } else if (!strcmp(mode, "late")) {
        five();
        sleep(3);
        young();
    } else if (!strcmp(mode, "brood")) {
        if (fork())
            return wait(NULL) < 0;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;; usleep(20000))
            five();
    } else if (!strcmp(mode, "churn") && argc > 2) {
        churn(strtol(argv[2], NULL, 10));
    } else if (!strcmp(mode, "hoard") && argc > 2) {
        hoard(strtol(argv[2], NULL, 10));
    } else if (!strcmp(mode, "orphan")) {
        orphan();
    } else {
        return 2;
    }
    return 0;
}

// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-optin.portability.UnixAPI)
