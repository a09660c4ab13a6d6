#include "lib/unwind/runtime/python/reader.h"

#if HAVE_BPF
#include "python.skel.h"
#endif

const struct reader python_reader = {
    .loader = READER_LOADER,
    .name = "python",
    .feature = "showing Python functions",
#if HAVE_BPF
    .object = python_bpf__elf_bytes,
#endif
    .watch_size = sizeof(struct python_watch),
};
