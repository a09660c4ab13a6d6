#include "symbolize/debug_search.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "lib/base/cursor.h"
#include "lib/base/deadline.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "symbolize/debuginfod.h"
#include "symbolize/handle.h"
#include "symbolize/kallsyms.h"

#define SERVERS_RESOURCE hash_pair('d', 0)
#define MAX_CHECKSUMMED_BYTES (UINT64_C(4) << 30)
#define MAX_HURRIED_BYTES (UINT64_C(64) << 20)

enum {
    MAX_MODULE_DEPTH = 12,
    MAX_LINK_BYTES = 8192
};

/* One search: what the file must be, and the best candidate so far. */
struct hunt {
    struct debug_search *search;
    struct build_id id;
    uint32_t checksum;
    bool is_shared; /* A dwz file, which may hold nothing but strings. */
    int fd;
    bool is_done; /* A file with symbols alone is kept, but the search goes on for DWARF. */
};

void debug_search_deinit(struct debug_search *search)
{
    free(TAKE(search->rejection));
    free(TAKE(search->found));
}

struct debug_search *debug_search_copy(const struct debug_search *search)
{
    struct debug_search *copy = memory_allocate(1, sizeof(*copy));
    *copy = (struct debug_search){.places = memory_allocate(1, sizeof(*copy->places)),
                                  .root_fd = handle_create(search->root_fd),
                                  .find_in_root = search->find_in_root,
                                  .path = string_copy(search->path),
                                  .is_kernel = search->is_kernel,
                                  .checks_owner = search->checks_owner,
                                  .owner = search->owner,
                                  .is_hurried = search->is_hurried};
    if (search->root_fd >= 0 && copy->root_fd < 0)
        copy->problem = DEBUG_NO_DESCRIPTORS;
    copy->places->servers_resume_time = search->places->servers_resume_time;
    vector_for_each (directory, &search->places->directories)
        vector_push(&copy->places->directories, string_copy(*directory));
    return copy;
}

void debug_search_destroy(struct debug_search *copy)
{
    debug_search_deinit(copy);
    debug_places_deinit(copy->places);
    scope_close(&copy->root_fd);
    free(copy->places);
    free((char *)copy->path);
    free(copy);
}

void debug_places_deinit(struct debug_places *places)
{
    vector_for_each (directory, &places->directories)
        free((char *)*directory);
    vector_deinit(&places->directories);
}

/* Takes @handle_fd. */
static int open_if_regular(int handle_fd)
{
    SCOPED_FD int handle = handle_fd;
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return handle_wake(handle) ? take_fd(&handle) : -1;
}

int open_regular_file(const char *path)
{
    int handle = open(path, O_PATH | O_CLOEXEC);
    int fd = open_if_regular(handle);
    /* A build chroot may have no /proc. */
    return fd < 0 && handle >= 0 && errno == ENOENT ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : fd;
}

bool elf_has_dwarf(const struct elf_sections *file)
{
    return elf_sections_find(file, ".debug_info") || elf_sections_find(file, ".zdebug_info");
}

static bool has_checksum(const struct elf_sections *file, uint32_t wanted)
{
    uint8_t chunk[1 << 16];
    uint32_t checksum = 0;
    if (file->file_size > MAX_CHECKSUMMED_BYTES)
        return false;
    for (uint64_t offset = 0, size; offset < file->file_size; offset += size) {
        size = file->file_size - offset < sizeof(chunk) ? file->file_size - offset : sizeof(chunk);
        deadline_extend();
        if (!file_read_at(file->fd, chunk, size, offset))
            return false;
        checksum = libdeflate_crc32(checksum, chunk, size);
    }
    return checksum == wanted;
}

/* How a dwz file is referred to. The name is empty in that file itself. */
struct shared_link {
    char *name;
    struct build_id id;
};

static void shared_link_deinit(struct shared_link *link)
{
    free(link->name);
}

/* DWARF 5 has a section of its own for this, with a checksum in place of the build id. */
static struct shared_link read_shared_link(const struct elf_sections *file)
{
    const Elf64_Shdr *standard = elf_sections_find(file, ".debug_sup");
    const Elf64_Shdr *section = standard ? standard : elf_sections_find(file, ".gnu_debugaltlink");
    SCOPED_FREE void *bytes = elf_section_read(file, section, MAX_LINK_BYTES);
    if (!bytes)
        return (struct shared_link){0};
    struct cursor fields = cursor_over(bytes, section->sh_size);
    cursor_bytes(&fields, standard ? 3 : 0); /* The version, and whether this is the shared file. */
    struct shared_link link = {.name = string_copy(cursor_string(&fields))};
    if (standard)
        fields = cursor_slice(&fields, cursor_uleb128(&fields));
    if (fields.left && fields.left <= BUILD_ID_MAX) {
        link.id.size = (uint8_t)fields.left;
        memcpy(link.id.bytes, fields.next, fields.left);
    }
    return link;
}

static bool is_wanted_build(const struct hunt *hunt, const struct elf_sections *file)
{
    if (!hunt->id.size)
        return (!hunt->search->is_hurried || file->file_size <= MAX_HURRIED_BYTES) &&
               has_checksum(file, hunt->checksum);
    SCOPED(shared_link_deinit) struct shared_link link = read_shared_link(file);
    struct build_id id = hunt->is_shared && link.name && !*link.name ? link.id : elf_sections_build_id(file);
    return build_id_equals(&id, &hunt->id);
}

static void reject(struct debug_search *search, const char *path, const char *fault)
{
    if (!search->rejection)
        search->rejection = string_format("%s is %s, so it was not used", path, fault);
}

char *debug_folder_of(const char *path)
{
    size_t length = (size_t)(path_basename(path) - path);
    return length ? memory_copy(path, length - 1) : string_copy(".");
}

static bool is_below(const char *path, const char *folder)
{
    return text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

/* The --debug-dir that holds @path, or NULL. */
static const char *chosen_directory(const struct debug_search *search, int root_fd, const char *path)
{
    vector_for_each (directory, &search->places->directories)
        if (root_fd < 0 && is_below(path, *directory))
            return *directory;
    return NULL;
}

/* A path may cross any mount, so a stall is blamed on the place that was searched and on no file system. */
static bool enter_place(struct debug_search *search, int root_fd, const char *path)
{
    const char *place = chosen_directory(search, root_fd, path);
    SCOPED_FREE char *folder = debug_folder_of(search->path);
    if (!place)
        place = is_below(path, DEBUG_SYSTEM_FOLDER) ? DEBUG_SYSTEM_FOLDER : folder;
    struct file_version root = file_version_of(root_fd);
    if (deadline_step(hash_pair(hash_pair(root.device, root.inode), hash_bytes(place, strlen(place)))))
        return true;
    search->problem = DEBUG_SEARCH_STALLED;
    return false;
}

/* Anyone can link or mount another's program into a folder of their own, and put a false debug file there. */
static bool is_trusted(const struct debug_search *search, int root_fd, const char *path, int fd)
{
    SCOPED_FREE char *folder = debug_folder_of(search->path);
    if (!search->checks_owner || chosen_directory(search, root_fd, path) ||
        (root_fd < 0 && !is_below(path, folder)))
        return true;
    struct stat status;
    return fstat(fd, &status) == 0 &&
           (!status.st_uid || status.st_uid == search->owner || status.st_uid == geteuid());
}

int debug_search_open(struct debug_search *search, int root_fd, const char *path)
{
    if (!enter_place(search, root_fd, path))
        return -1;
    SCOPED_FD int fd =
        root_fd < 0 ? open_regular_file(path) : open_if_regular(search->find_in_root(root_fd, path));
    if (fd < 0 && debug_problem_from_errno(errno) == DEBUG_NO_DESCRIPTORS)
        search->problem = DEBUG_NO_DESCRIPTORS;
    if (fd < 0 || is_trusted(search, root_fd, path, fd))
        return take_fd(&fd);
    reject(search, path, "another user's, and in no --debug-dir");
    return -1;
}

/* Takes @candidate_fd. */
static void consider(struct hunt *hunt, int candidate_fd, const char *path)
{
    SCOPED_FD int fd = candidate_fd;
    SCOPED(elf_sections_deinit) struct elf_sections file = {0};
    if (fd < 0)
        return;
    if (!elf_sections_init(&file, fd) || !file.headers.count) {
        reject(hunt->search, path, "damaged or cut short");
        return;
    }
    bool is_whole = hunt->is_shared || elf_has_dwarf(&file);
    if (!is_whole && (hunt->fd >= 0 || !elf_sections_find_type(&file, SHT_SYMTAB)))
        return;
    if (!is_wanted_build(hunt, &file)) {
        reject(hunt->search, path, "from another build");
        return;
    }
    scope_close(&hunt->fd);
    hunt->fd = take_fd(&fd);
    hunt->is_done = is_whole;
    free(hunt->search->found);
    hunt->search->found = string_copy(path);
}

/* Looks inside @root_fd, if there is one, and then in our own root. */
PRINTF_LIKE(3) static void try_path(struct hunt *hunt, int root_fd, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (length < 0 || length >= (int)sizeof(path))
        return;
    if (!hunt->is_done && root_fd >= 0)
        consider(hunt, debug_search_open(hunt->search, root_fd, path), path);
    if (!hunt->is_done)
        consider(hunt, debug_search_open(hunt->search, -1, path), path);
    deadline_step(hunt->search->resource);
}

static void try_build_id(struct hunt *hunt)
{
    const struct debug_search *search = hunt->search;
    struct build_id_text id = build_id_format(&hunt->id);
    if (!hunt->id.size)
        return;
    vector_for_each (directory, &search->places->directories)
        try_path(hunt, -1, "%s/.build-id/%.2s/%s.debug", *directory, id.text, id.text + 2);
    try_path(hunt, search->root_fd, DEBUG_SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", id.text, id.text + 2);
}

static void try_name(struct hunt *hunt, const char *name)
{
    const struct debug_search *search = hunt->search;
    SCOPED_FREE char *folder = debug_folder_of(search->path);
    vector_for_each (directory, &search->places->directories) {
        try_path(hunt, -1, "%s/%s", *directory, name);
        try_path(hunt, -1, "%s/%s/%s", *directory, folder, name);
    }
    try_path(hunt, search->root_fd, "%s/%s", folder, name);
    try_path(hunt, search->root_fd, "%s/.debug/%s", folder, name);
    try_path(hunt, search->root_fd, DEBUG_SYSTEM_FOLDER "/%s/%s", folder, name);
}

static void try_debug_link(struct hunt *hunt, const struct elf_sections *binary)
{
    const Elf64_Shdr *section = elf_sections_find(binary, ".gnu_debuglink");
    SCOPED_FREE void *bytes = elf_section_read(binary, section, MAX_LINK_BYTES);
    if (!bytes)
        return;
    struct cursor link = cursor_over(bytes, section->sh_size);
    const char *name = cursor_string(&link);
    cursor_bytes(&link, -(strlen(name) + 1) & 3);
    hunt->checksum = cursor_u32(&link);
    if (!link.failed)
        try_name(hunt, path_basename(name));
}

/* The kernel calls nf-log.ko "[nf_log]". */
static bool is_file_of_module(const char *file, const char *module)
{
    for (module++; *module && *module != ']'; module++, file++)
        if (*file != *module && (*file != '-' || *module != '_'))
            return false;
    return text_equals(file, ".ko") || text_equals(file, ".ko.debug");
}

/* Debian gives the debug files of modules no build-id links, so their tree has to be walked. */
static void try_module_tree(struct hunt *hunt, const char *parent, const char *name, unsigned depth)
{
    SCOPED_FREE char *path = string_format("%s/%s", parent, name);
    SCOPED_DIR DIR *folder =
        depth < MAX_MODULE_DEPTH && enter_place(hunt->search, -1, path) ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && !hunt->is_done && (entry = readdir(folder));)
        if (is_file_of_module(entry->d_name, hunt->search->path))
            try_path(hunt, -1, "%s/%s", path, entry->d_name);
        else if (entry->d_name[0] != '.' && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
            try_module_tree(hunt, path, entry->d_name, depth + 1);
}

static void try_kernel(struct hunt *hunt)
{
    struct utsname system;
    if (uname(&system) < 0)
        return;
    if (!text_equals(hunt->search->path, KERNEL_MODULE_NAME)) {
        SCOPED_FREE char *tree = string_format("lib/modules/%s", system.release);
        vector_for_each (directory, &hunt->search->places->directories)
            try_module_tree(hunt, *directory, tree, 0);
        try_module_tree(hunt, DEBUG_SYSTEM_FOLDER, tree, 0);
        try_module_tree(hunt, DEBUG_SYSTEM_FOLDER "/usr", tree, 0);
        return;
    }
    vector_for_each (directory, &hunt->search->places->directories) {
        try_path(hunt, -1, "%s/vmlinux", *directory);
        try_path(hunt, -1, "%s/boot/vmlinux-%s", *directory, system.release);
    }
    try_path(hunt, -1, DEBUG_SYSTEM_FOLDER "/boot/vmlinux-%s", system.release);
    try_path(hunt, -1, DEBUG_SYSTEM_FOLDER "/lib/modules/%s/vmlinux", system.release);
    try_path(hunt, -1, "/lib/modules/%s/build/vmlinux", system.release);
    try_path(hunt, -1, "/boot/vmlinux-%s", system.release);
}

static void try_servers(struct hunt *hunt)
{
    SCOPED_FREE char *path =
        hunt->is_done || !hunt->id.size || hunt->search->is_hurried || !deadline_step(SERVERS_RESOURCE)
            ? NULL
            : debuginfod_fetch(&hunt->id, &hunt->search->places->servers_resume_time);
    if (path)
        try_path(hunt, -1, "%s", path);
}

int debug_search_separate(struct debug_search *search, const struct build_id *id,
                          const struct elf_sections *binary)
{
    struct hunt hunt = {.search = search, .id = *id, .fd = -1};
    try_build_id(&hunt);
    try_debug_link(&hunt, binary);
    if (id->size && search->is_kernel) {
        try_kernel(&hunt);
    } else if (id->size) {
        /* An unstripped copy, or a debug file that nothing links to. */
        const char *name = path_basename(search->path);
        vector_for_each (directory, &search->places->directories) {
            try_path(&hunt, -1, "%s/%s.debug", *directory, name);
            try_path(&hunt, -1, "%s/%s", *directory, name);
        }
    }
    try_servers(&hunt);
    return hunt.fd;
}

int debug_search_shared(struct debug_search *search, const struct elf_sections *debug, bool *wanted)
{
    SCOPED(shared_link_deinit) struct shared_link link = read_shared_link(debug);
    const char *name = link.name;
    *wanted = name && *name;
    if (!*wanted || !link.id.size)
        return -1;
    struct hunt hunt = {.search = search, .id = link.id, .is_shared = true, .fd = -1};

    SCOPED_FREE char *folder = debug_folder_of(search->found ? search->found : search->path);
    if (name[0] == '/')
        try_path(&hunt, search->root_fd, "%s", name);
    else
        try_path(&hunt, search->root_fd, "%s/%s", folder, name);
    try_build_id(&hunt);
    if (text_starts_with(name, DEBUG_SYSTEM_FOLDER "/"))
        vector_for_each (directory, &search->places->directories)
            try_path(&hunt, -1, "%s%s", *directory, name + strlen(DEBUG_SYSTEM_FOLDER));
    try_name(&hunt, path_basename(name));
    try_servers(&hunt);
    return hunt.fd;
}
