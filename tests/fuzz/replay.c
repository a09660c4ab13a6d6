/*
 * usage: NAME_fuzz PATH...
 *
 * Stands in for libFuzzer: gives the target each file, and each file in each folder.
 */
#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "tests/fuzz/support.h"

enum {
    LARGEST_INPUT = 16 << 20
};

static size_t replay_file(const char *path)
{
    fprintf(stderr, "%s\n", path);
    size_t size;
    SCOPED_FREE char *text = file_read_all(path, LARGEST_INPUT, &size);
    if (!text) {
        fprintf(stderr, "cannot read it: %s\n", strerror(errno));
        exit(EXIT_FAILURE);
    }
    /* With no room after it, so that ASan sees a read past its end. */
    SCOPED_FREE uint8_t *bytes = memcpy(memory_allocate(size, 1), text, size);
    LLVMFuzzerTestOneInput(bytes, size);
    return 1;
}

static size_t replay(const char *path)
{
    SCOPED_DIR DIR *folder = opendir(path);
    if (!folder)
        return replay_file(path);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        SCOPED_FREE char *file = string_format("%s/%s", path, entry->d_name);
        count += entry->d_name[0] == '.' ? 0 : replay_file(file);
    }
    return count;
}

int main(int argc, char **argv)
{
    size_t count = 0;
    for (int i = 1; i < argc; i++)
        count += replay(argv[i]);
    fprintf(stderr, "replayed %zu inputs\n", count);
    return count ? EXIT_SUCCESS : EXIT_FAILURE;
}
