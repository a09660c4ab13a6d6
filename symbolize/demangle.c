#include "symbolize/demangle.h"

#include <libiberty/demangle.h>

#include "lib/base/scope.h"

bool name_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static void append(const char *text, size_t length, void *sink)
{
    sink_write(sink, text, length);
}

static bool demangle_whole(const char *name, enum demangle_style style, struct sink *sink)
{
    int options = style == DEMANGLE_FULL ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS;
    size_t before = sink->length;
    /* Rust's older scheme is valid C++ too, so it goes first. Either may write and then fail. */
    if (rust_demangle_callback(name, options, append, sink))
        return true;
    sink->length = before;
    if (cplus_demangle_v3_callback(name, options, append, sink))
        return true;
    sink->length = before;
    return false;
}

void demangle(const char *name, enum demangle_style style, struct sink *sink)
{
    if (name_is_mangled(name)) {
        const char *suffix = strchrnul(name, '@');
        SCOPED_FREE char *stem = *suffix ? memory_copy(name, (size_t)(suffix - name)) : NULL;
        if (demangle_whole(stem ? stem : name, style, sink))
            name = suffix;
    }
    sink_string(sink, name);
}
