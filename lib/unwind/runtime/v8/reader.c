#include "lib/unwind/runtime/v8/reader.h"

#if HAVE_BPF
#include "v8.skel.h"
#endif

const struct reader v8_reader = {
    .loader = READER_LOADER,
    .name = "v8",
    .feature = "showing JavaScript functions",
#if HAVE_BPF
    .object = v8_bpf__elf_bytes,
#endif
    .watch_size = sizeof(struct v8_watch),
};

const struct v8_capture *v8_reader_capture(const struct sample *sample, const struct v8_watch *watch)
{
    const struct v8_capture *capture = sample->interpreter.bytes;
    size_t size = sample->interpreter.size;
    if (size < sizeof(*capture) || capture->tag != V8_READER_TAG || capture->version != watch->version)
        return NULL;
    return capture->count <= (size - sizeof(*capture)) / sizeof(struct v8_frame) ? capture : NULL;
}
