/*
 * Spins with a stack full of text, which leaves large numbers all over a perf ring.
 * On SIGUSR1 it loads some empty BPF programs, and goes on to spin in after_loading().
 */
#include <linux/bpf.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile sig_atomic_t asked;

static void ask(int number)
{
    asked = number;
}

__attribute__((noipa)) static void before_loading(const char *text)
{
    (void)text;
    while (!asked)
        continue;
}

__attribute__((noipa)) static void after_loading(void)
{
    while (asked)
        continue;
}

int main(void)
{
    char text[62000];
    signal(SIGUSR1, ask);
    before_loading(memset(text, 'x', sizeof(text)));
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr program = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 2};
    program.insns = (uintptr_t)nothing;
    program.license = (uintptr_t) "MIT";
    for (int i = 0; i < 50; i++)
        if (syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)) < 0)
            return 1;
    after_loading();
    return 0;
}
