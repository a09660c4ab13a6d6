#include "lib/store/stream.h"

#include "lib/base/text.h"
#include "lib/profile/counters.h"

static const struct {
    const char *name, *kind;
} streams[HISTORY_STREAMS] = {
    [HISTORY_CPU] = {"cpu", "cpu"},
    [HISTORY_WAITS] = {"waits", "off-cpu"},
    [HISTORY_COUNTERS] = {"counters", KIND_COUNTERS},
};

const char *history_stream_name(enum history_stream stream)
{
    return streams[stream].name;
}

const char *history_stream_kind(enum history_stream stream)
{
    return streams[stream].kind;
}

enum history_stream history_stream_of(const struct profile *window)
{
    for (size_t stream = 0; stream < HISTORY_STREAMS; stream++)
        if (text_equals(profile_attribute(window, ATTRIBUTE_KIND), streams[stream].kind))
            return (enum history_stream)stream;
    return HISTORY_CPU;
}

char *history_stream_path(const char *directory, enum history_stream stream)
{
    return stream == HISTORY_CPU ? string_copy(directory)
                                 : string_format("%s/%s", directory, streams[stream].name);
}
