#include "lib/unwind/runtime/php/reader.h"

#include "lib/unwind/runtime/php/bpf/types.h"

#if HAVE_BPF
#include "php.skel.h"
#endif

const struct reader php_reader = {
    .loader = READER_LOADER,
    .name = "php",
    .feature = "showing PHP functions",
#if HAVE_BPF
    .object = php_bpf__elf_bytes,
#endif
    .watch_size = sizeof(struct php_watch),
};
