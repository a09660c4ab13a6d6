/* perf.data, which only the installed `perf script` can unwind and name reliably. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/import/formats.h"

enum {
    MAX_COMPLAINT = 600
};

static bool detect(const struct import_head *head)
{
    return slice_starts_with(head->bytes, "PERFILE2") || slice_starts_with(head->bytes, "2ELIFREP");
}

/* perf seeks in its input, so a pipe's content or a gzip file's goes through a temporary file. */
static struct error *open_seekable(struct importer *importer, int *fd)
{
    struct reader *reader = &importer->reader;
    struct slice head = importer->head.bytes;
    char magic[8];
    if (file_read_at(reader->fd, magic, sizeof(magic), 0) && head.length >= sizeof(magic) &&
        memcmp(magic, head.text, sizeof(magic)) == 0) {
        *fd = fcntl(reader->fd, F_DUPFD_CLOEXEC, 0);
        return *fd < 0 ? error_from_errno(errno, "%s: cannot pass it to perf", reader->name) : NULL;
    }
    const char *folder = getenv("TMPDIR");
    SCOPED_FREE char *path = string_format("%s/smolder-XXXXXX", folder && *folder ? folder : "/tmp");
    *fd = mkostemp(path, O_CLOEXEC);
    int code = *fd < 0 || unlink(path) != 0 ? errno : 0;
    for (struct slice piece; !code && (piece = reader_read_some(reader)).length;)
        code = file_write_all(*fd, piece.text, piece.length);
    return code ? error_remedy(error_from_errno(code, "%s: cannot copy it to %s", reader->name, path),
                               "Set TMPDIR to a folder with room, or name the uncompressed file.")
                : NULL;
}

static struct error *start_perf(const struct importer *importer, const int streams[3], pid_t *pid)
{
    const char *vmlinux = importer->options->symbols.vmlinux;
    const char *arguments[] = {
        "perf", "script", "-i", "/proc/self/fd/0", "-F", "+pid", vmlinux ? "-k" : NULL, vmlinux, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < 3; stream++)
        posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    int code = posix_spawnp(pid, "perf", &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code ? error_remedy(
                      error_from_errno(code, "%s: cannot run perf to read it", importer->reader.name),
                      "Install linux-perf, or run `perf script` where it was recorded and give that text.")
                : NULL;
}

/* Returns what perf wrote to stderr, as one line. */
static struct slice read_complaint(int fd, char buffer[MAX_COMPLAINT])
{
    ssize_t length = pread(fd, buffer, MAX_COMPLAINT, 0);
    struct slice text = {buffer, length > 0 ? (size_t)length : 0};
    slice_replace_byte(text, '\n', ' ');
    return slice_trim(text);
}

static struct error *read_perf_data(struct importer *importer)
{
    const char *name = importer->reader.name;
    if (importer->options->isolated)
        return error_remedy(importer_error(importer, "a perf.data cannot be read here"),
                            "Run `perf script` on it.");
    SCOPED_FD int data = -1, complaints = memfd_create("perf-stderr", MFD_CLOEXEC);
    TRY(open_seekable(importer, &data));
    int ends[2];
    if (importer->reader.failure || complaints < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(errno, "%s: cannot start perf", name);
    SCOPED_FD int text = ends[0], perf_output = ends[1];
    pid_t pid;
    TRY(start_perf(importer, (int[]){data, perf_output, complaints}, &pid));
    scope_close(&perf_output);

    struct import_options options = *importer->options;
    options.format = perf_format.name;
    struct error *error = import_file(text, name, &options, importer->profile, importer->warnings);
    scope_close(&text);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    char buffer[MAX_COMPLAINT];
    struct slice complaint = read_complaint(complaints, buffer);
    if (status && !(error && WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)) {
        error_destroy(error);
        return error_remedy(
            error_create("%s: perf script failed: %.*s", name, SLICE_ARGUMENTS(complaint)),
            "Run `perf script` yourself, as its owner on the host that recorded it, and give that text.");
    }
    if (complaint.length)
        importer_warn(importer, error_create("%s: perf script says: %.*s", name, SLICE_ARGUMENTS(complaint)));
    return error;
}

const struct import_format perf_data_format = {
    .name = "perf.data", .binary = true, .detect = detect, .read = read_perf_data};
