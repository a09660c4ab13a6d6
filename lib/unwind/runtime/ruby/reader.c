#include "lib/unwind/runtime/ruby/reader.h"

#if HAVE_BPF
#include "ruby.skel.h"
#endif

const struct reader ruby_reader = {
    .loader = READER_LOADER,
    .name = "ruby",
    .feature = "showing Ruby functions",
#if HAVE_BPF
    .object = ruby_bpf__elf_bytes,
#endif
    .watch_size = sizeof(struct ruby_watch),
};

const struct ruby_capture *ruby_reader_capture(const struct sample *sample, const struct ruby_watch *watch)
{
    const struct ruby_capture *capture = sample->interpreter.bytes;
    if (sample->interpreter.size < sizeof(*capture) || capture->tag != RUBY_READER_TAG ||
        capture->loop != watch->loop)
        return NULL;
    size_t room = (sample->interpreter.size - sizeof(*capture)) / sizeof(struct ruby_frame);
    return capture->count <= room ? capture : NULL;
}
