#include "lib/unwind/runtime/perf_map/jit_advice.h"

#include "lib/unwind/runtime/runtime.h"

#define NODE                                                                                                 \
    "Node writes no perf map, so its JavaScript has no names",                                               \
        "Start it with --perf-basic-prof --interpreted-frames-native-stack, which NODE_OPTIONS also takes.", \
        false
#define PYTHON NULL, NULL, true

/* Python comes last, because programs embed it. Before 3.12 it has nothing to turn on. */
static const struct jit_advice advice[] = {
    {"node", NODE},
    {"nodejs", NODE},
    {"libnode.so*", NODE},
    {"libcoreclr.so", ".NET writes no perf map, so its methods have no names",
     "Start it with DOTNET_PerfMapEnabled=1.", false},
    {"deno", "Deno writes no perf map, so its JavaScript has no names",
     "Start it with --v8-flags=--perf-basic-prof,--interpreted-frames-native-stack.", false},
    {"beam.smp", "Erlang writes no perf map, so its functions have no names", "Start it with +JPperf true.",
     false},
    {"*python3.1[2-9]*", PYTHON},
    {"*python3.[2-9][0-9]*", PYTHON},
};

const struct jit_advice *jit_advice_for(const struct process *process)
{
    for (size_t i = 0; i < ARRAY_LENGTH(advice); i++)
        vector_for_each (mapping, &process->space.mappings)
            if (mapping->module && runtime_file_is(mapping->module, advice[i].file))
                return &advice[i];
    return NULL;
}
