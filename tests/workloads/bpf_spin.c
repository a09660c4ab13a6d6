/* usage: bpf_spin MILLISECONDS. Loads a BPF program named spin_in_bpf, attaches it to nothing, and runs it.
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum {
    LENGTH = 2000
};

static int load(void)
{
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr request = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH, .prog_name = "spin_in_bpf"};
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "Dual MIT/GPL";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

int main(int argc, char **argv)
{
    static char packet[64];
    static union bpf_attr request;
    int program = load();
    FOR_MILLISECONDS (argc > 1 ? atoi(argv[1]) : 0) {
        request.test.prog_fd = program;
        request.test.data_in = (uintptr_t)packet;
        request.test.data_size_in = sizeof(packet);
        request.test.repeat = 1000;
        if (program < 0 || syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof(request)) < 0) {
            perror("bpf_spin");
            return 1;
        }
    }
    return 0;
}
