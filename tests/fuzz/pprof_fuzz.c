/* Takes its input for a profile.proto message, gzipped or not. */
#include "lib/base/scope.h"
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED(fuzz_file_deinit) struct fuzz_file file = fuzz_file_create(bytes, size);
    fuzz_import(&file, &(struct import_options){.format = "pprof", .isolated = true}, size);
    return 0;
}
