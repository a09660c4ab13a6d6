#include "symbolize/resolve.h"

#include "lib/base/scope.h"
#include "symbolize/demangle.h"

void resolve_addresses(struct cached_module *module, const uint64_t *addresses, size_t count)
{
    SCOPED(sink_deinit) struct sink text;
    sink_init_memory(&text);
    for (size_t i = 0; i < count; i++) {
        if (answer_map_get(&module->answers, addresses[i]))
            continue;
        SCOPED_FREE char *name = binary_function_name(&module->binary, addresses[i]);
        struct answer answer = {.first = (uint32_t)module->frames.count, .count = 1};
        struct source_frame frame = {0};
        if (name) {
            text.length = 0;
            demangle(name, DEMANGLE_SHORT, &text);
            frame.name = string_table_intern(&module->strings, text.bytes, text.length);
        } else {
            answer.start = binary_function_start(&module->binary, addresses[i]);
        }
        vector_push(&module->frames, frame);
        *answer_map_put(&module->answers, addresses[i]) = answer;
    }
}
