#include "symbolize/kernel_lookup.h"

#if HAVE_BPF

#include <bpf/bpf.h>

#include "kernel_lookup.skel.h"
#include "lib/base/text.h"

struct kernel_lookup {
    struct kernel_lookup_bpf *program;
};

struct kernel_lookup *kernel_lookup_create(void)
{
    libbpf_print_fn_t printer = libbpf_set_print(NULL);
    struct kernel_lookup lookup = {kernel_lookup_bpf__open_and_load()};
    libbpf_set_print(printer);
    return lookup.program ? memory_copy(&lookup, sizeof(lookup)) : NULL;
}

void kernel_lookup_destroy(struct kernel_lookup *lookup)
{
    if (lookup)
        kernel_lookup_bpf__destroy(lookup->program);
    free(lookup);
}

/* Only kallsyms tells such code from the kernel's own functions of similar names. */
static bool may_be_generated(const char *name)
{
    return text_starts_with(name, "bpf_prog_") || text_starts_with(name, "bpf_trampoline_") ||
           text_starts_with(name, "bpf_dispatcher_");
}

/* An answer is "POINTER NAME+0xOFFSET/0xSIZE", and then " [MODULE]" if it is not the kernel's own. */
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, struct kernel_place *place)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    if (bpf_prog_test_run_opts(bpf_program__fd(lookup->program->progs.describe), &run) || !run.retval)
        return false;
    char *rest = lookup->program->bss->answer;
    const char *pointer = strsep(&rest, " "), *name = strsep(&rest, "+"), *offset = strsep(&rest, " ");
    /* A pointer of zeroes means that kernel.kptr_restrict hides the symbols from us. */
    if (!offset || !pointer[strspn(pointer, "0")] || may_be_generated(name) || kallsyms_is_linker_mark(name))
        return false;
    *place =
        (struct kernel_place){name, rest ? rest : KERNEL_MODULE_NAME, address - strtoull(offset, NULL, 16)};
    return true;
}

#else

struct kernel_lookup *kernel_lookup_create(void)
{
    return NULL;
}

void kernel_lookup_destroy(struct kernel_lookup *lookup)
{
    (void)lookup;
}

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, struct kernel_place *place)
{
    (void)lookup, (void)address, (void)place;
    return false;
}

#endif
