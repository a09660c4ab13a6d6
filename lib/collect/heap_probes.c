#include "lib/collect/heap_probes.h"

#if HAVE_BPF

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/scope.h"
#include "lib/process/procfs.h"
#include "lib/process/root_file.h"

enum {
    MAX_PROBED_FILES = 512
};

struct visit {
    struct heap_probes *probes;
    pid_t pid;
    struct error *error; /* The first. */
};

void heap_probes_deinit(struct heap_probes *probes)
{
    hash_map_for_each (entry, &probes->allocators)
        allocator_deinit(&entry->value);
    allocator_map_deinit(&probes->allocators);
    vector_deinit(&probes->probed);
}

/* The device is left out, because overlayfs gives one file two. */
static uint64_t identify(const struct stat *status)
{
    return hash_integer(hash_integer(status->st_ino) ^ (uint64_t)status->st_size) ^
           (uint64_t)status->st_mtime;
}

static struct error *probe_file(struct heap_probes *probes, pid_t pid, int handle)
{
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    uint64_t identity = identify(&status);
    vector_for_each (file, &probes->probed)
        if (file->pid == pid && file->identity == identity)
            return NULL;
    struct allocator *allocator = allocator_map_get(&probes->allocators, identity);
    if (!allocator) {
        SCOPED_FD int fd = root_file_reopen(handle);
        if (fd < 0)
            return NULL;
        allocator = allocator_map_put(&probes->allocators, identity);
        allocator_init(allocator, fd);
    }
    if (!allocator->functions.count)
        return NULL;
    if (probes->probed.count == MAX_PROBED_FILES)
        return error_remedy(error_create("there are too many processes to probe them all"),
                            "Name fewer with -p, and add --no-children.");
    TRY(heap_source_probe(probes->source, pid, handle, allocator));
    vector_push(&probes->probed, (struct probed_file){pid, identity});
    return NULL;
}

static void visit_handle(struct visit *visit, int handle)
{
    if (!visit->error)
        visit->error = probe_file(visit->probes, visit->pid, handle);
    /* A process may exit at any time. */
    if (visit->error && visit->error->code == ESRCH)
        error_destroy(TAKE(visit->error));
}

static void visit_path(struct visit *visit, const char *path)
{
    SCOPED_FD int handle = open(path, O_PATH | O_CLOEXEC);
    visit_handle(visit, handle);
}

/* A probe belongs to an inode, so another copy of the same build will not do. */
static void visit_mapping(void *context, const struct procfs_mapping *mapping)
{
    struct visit *visit = context;
    if (!mapping->inode)
        return;
    SCOPED_FREE char *link =
        string_format("/proc/%d/map_files/%llx-%llx", visit->pid, (unsigned long long)mapping->start,
                      (unsigned long long)mapping->end);
    SCOPED_FD int handle = open(link, O_PATH | O_CLOEXEC);
    if (handle < 0) {
        SCOPED_FD int root = root_file_open_root(visit->pid);
        handle = root < 0 ? -1 : root_file_find(root, mapping->path);
    }
    visit_handle(visit, handle);
}

struct error *heap_probes_add_process(struct heap_probes *probes, pid_t pid)
{
    struct visit visit = {probes, pid, NULL};
    procfs_read_mappings(pid, visit_mapping, &visit);
    return visit.error;
}

static char *find_program(const char *name)
{
    if (strchr(name, '/'))
        return string_format("%s%s", *name == '/' ? "" : "./", name);
    const char *search_path = getenv("PATH");
    SCOPED_FREE char *folders = string_copy(search_path ? search_path : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        SCOPED_FREE char *path = string_format("%s/%s", *folder ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    return string_copy(name);
}

/* Gives the dynamic loader of an ELF file, and nothing for a static program or a script. */
static bool read_loader(const char *program, char loader[PATH_MAX])
{
    SCOPED_FD int fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    SCOPED(elf_image_deinit) struct elf_image image = {0};
    const Elf64_Phdr *segment =
        fd >= 0 && elf_image_init(&image, fd) ? elf_image_segment(&image, PT_INTERP) : NULL;
    ssize_t length = segment ? pread(fd, loader, PATH_MAX - 1, (off_t)segment->p_offset) : 0;
    loader[length > 0 ? length : 0] = '\0';
    return *loader;
}

/* Only the loader knows where it will find each library. It lists them without running the program. */
static void visit_libraries(struct visit *visit, char *loader, char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t lister;
    int code =
        posix_spawn(&lister, loader, &actions, NULL, (char *[]){loader, "--list", program, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    SCOPED_FILE FILE *list = fdopen(ends[0], "r");
    for (char line[2 * PATH_MAX]; list && fgets(line, sizeof(line), list);) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        if (!address || address == line)
            continue;
        address[-1] = '\0';
        visit_path(visit, arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"));
    }
    if (!code)
        waitpid(lister, NULL, 0);
}

struct error *heap_probes_add_program(struct heap_probes *probes, pid_t pid, const char *program)
{
    struct visit visit = {probes, pid, NULL};
    SCOPED_FREE char *path = find_program(program);
    char loader[PATH_MAX];
    visit_path(&visit, path);
    if (access(path, X_OK) == 0 && read_loader(path, loader))
        visit_libraries(&visit, loader, path);
    /* A script most likely runs on the C library that the waiting process has from us. */
    if (!visit.error && !probes->probed.count)
        return heap_probes_add_process(probes, pid);
    return visit.error;
}

void heap_probes_forget(struct heap_probes *probes, pid_t pid)
{
    vector_for_each (file, &probes->probed)
        if (file->pid == pid)
            file->pid = 0;
}

#endif
