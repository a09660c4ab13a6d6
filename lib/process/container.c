#include "lib/process/container.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <pwd.h>

#include "lib/base/file.h"
#include "lib/base/hash_map.h"
#include "lib/base/json_tree.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/process/root_file.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define CONTAINERD_TASKS "containerd/io.containerd.runtime.v2.task/"
#define USER_SLICE "/user.slice/user-"
#define LONGEST_PAUSE (300 * SECOND)

enum {
    /* For all matches of one pattern. Parsing can take a hundred times the memory, so users get less. */
    MOST_BYTES = 2 << 20,
    MOST_BYTES_AT_HOME = 256 << 10,
    MOST_ENTRIES = 4096, /* Of one folder. */
    MOST_MATCHES = 16,   /* Of one pattern. */
    MOST_NESTED = 3,
    MOST_REMEMBERED = 2048
};

/* Runtimes write ID, docker-ID.scope and the like. conmon's cgroup has the id too, but is outside. */
const char *container_id_in(const char *path)
{
    const char *id = NULL, *name = path;
    for (const char *at = path; *at;) {
        size_t length = strspn(at, "0123456789abcdef");
        if (length == FULL_CONTAINER_ID_LENGTH && !memmem(name, (size_t)(at - name), "conmon", 6))
            id = at;
        if (*at == '/')
            name = at;
        at += length ? length : 1;
    }
    return id;
}

struct search {
    int root_fd;
    char id[FULL_CONTAINER_ID_LENGTH + 1];
    int matches_left;
    size_t bytes_left;
    struct container_names names;
};

static bool has_names(const struct container_names *names)
{
    return *names->container || *names->pod;
}

/* No runtime allows any other name, so one that is odd does not come from a runtime. */
static void set_name(char *name, const char *text)
{
    if (text && strlen(text) < CONTAINER_NAME_SIZE && !text[strspn(text, NAME_CHARACTERS)])
        snprintf(name, CONTAINER_NAME_SIZE, "%s", text);
}

static char *read_text(int root_fd, const char *path, size_t limit, size_t *length)
{
    SCOPED_FD int handle = root_file_find(root_fd, path);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size > limit)
        return NULL;
    SCOPED_FD int fd = root_file_reopen(handle);
    *length = (size_t)status.st_size;
    SCOPED_FREE char *text = memory_allocate(*length + 1, 1);
    return file_read_at(fd, text, *length, 0) ? TAKE(text) : NULL;
}

static struct json_t *read_json(struct search *search, const char *path)
{
    size_t length = 0;
    SCOPED_FREE char *text = read_text(search->root_fd, path, search->bytes_left, &length);
    search->bytes_left -= length;
    return text ? json_tree_parse(text, length) : NULL;
}

/* A pod's or an image's author can set any key that the runtime does not, so each has only its own read. */
static void read_containerd(struct search *search, const char *path)
{
    SCOPED(json_tree_release) struct json_t *config = read_json(search, path);
    const struct json_t *annotations = json_tree_member(config, "annotations");
    struct container_names *names = &search->names;
    set_name(names->namespace, json_tree_text_at(annotations, "io.kubernetes.cri.sandbox-namespace"));
    set_name(names->pod, json_tree_text_at(annotations, "io.kubernetes.cri.sandbox-name"));
    set_name(names->container, json_tree_text_at(annotations, "io.kubernetes.cri.container-name"));
    if (!has_names(names))
        set_name(names->container, json_tree_text_at(annotations, "nerdctl/name"));
}

static void read_kubelet_labels(struct container_names *names, const struct json_t *labels)
{
    set_name(names->namespace, json_tree_text_at(labels, "io.kubernetes.pod.namespace"));
    set_name(names->pod, json_tree_text_at(labels, "io.kubernetes.pod.name"));
    set_name(names->container, json_tree_text_at(labels, "io.kubernetes.container.name"));
}

static void read_crio(struct search *search, const char *path)
{
    SCOPED(json_tree_release) struct json_t *config = read_json(search, path);
    read_kubelet_labels(&search->names, json_tree_member(config, "annotations"));
}

/* A container inherits its image's labels, so they count only under a name of the kubelet's making. */
static void read_docker(struct search *search, const char *path)
{
    SCOPED(json_tree_release) struct json_t *config = read_json(search, path);
    const char *name = json_tree_text_at(config, "Name");
    set_name(search->names.container, name ? path_basename(name) : NULL);
    if (name && text_starts_with(name, "/k8s_"))
        read_kubelet_labels(&search->names, json_tree_member(json_tree_member(config, "Config"), "Labels"));
}

static void read_podman(struct search *search, const char *path)
{
    SCOPED(json_tree_release) struct json_t *list = read_json(search, path);
    const struct json_t *each;
    for (size_t i = 0; (each = json_tree_item(list, i)); i++) {
        const char *id = json_tree_text_at(each, "id");
        if (id && text_equals(id, search->id))
            set_name(search->names.container,
                     json_tree_text(json_tree_item(json_tree_member(each, "names"), 0)));
    }
}

/* The link is called POD_NAMESPACE_CONTAINER-ID.log, and none of those names may hold an underscore. */
static void read_log_name(struct search *search, const char *path)
{
    SCOPED_FREE char *name = string_copy(path_basename(path));
    *strrchr(name, '-') = '\0';
    char *rest = name;
    set_name(search->names.pod, strsep(&rest, "_"));
    set_name(search->names.namespace, strsep(&rest, "_"));
    set_name(search->names.container, rest);
}

/* In a pattern, @ is the container's id. */
struct place {
    const char *pattern;
    void (*read)(struct search *search, const char *path);
};

static const struct place host_places[] = {
    {"run/" CONTAINERD_TASKS "*/@/config.json", read_containerd},
    {"run/k3s/" CONTAINERD_TASKS "*/@/config.json", read_containerd},
    {"run/containers/storage/*-containers/@/userdata/config.json", read_crio},
    {"var/lib/docker/containers/@/config.v2.json", read_docker},
    /* It serves any runtime, but the kubelet makes it only once the container has started. */
    {"var/log/containers/*_*_*-@.log", read_log_name},
    {"var/lib/containers/storage/*-containers/*containers.json", read_podman},
    {"run/containers/storage/*-containers/*containers.json", read_podman},
    {0},
};

static const struct place home_places[] = {
    {".local/share/containers/storage/*-containers/*containers.json", read_podman},
    {".local/share/docker/containers/@/config.v2.json", read_docker},
    {0},
};

/* Reads what matches @pattern below @folder, until that gives names. glob() cannot keep inside a root. */
// NOLINTNEXTLINE(misc-no-recursion)
static void read_matches(struct search *search, const struct place *place, const char *folder,
                         const char *pattern)
{
    if (!*pattern) {
        place->read(search, folder);
        return;
    }
    SCOPED_FREE char *name = memory_copy(pattern, strcspn(pattern, "/"));
    const char *rest = pattern + strlen(name) + (pattern[strlen(name)] == '/');
    if (!strchr(name, '*')) {
        SCOPED_FREE char *path = string_format("%s/%s", folder, name);
        read_matches(search, place, path, rest);
        return;
    }
    SCOPED_FD int handle = root_file_find(search->root_fd, folder);
    SCOPED_DIR DIR *stream = fdopendir(openat(handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct dirent *entry;
    for (int i = 0; stream && i < MOST_ENTRIES && (entry = readdir(stream)); i++) {
        if (has_names(&search->names) || search->matches_left <= 0)
            break;
        if (fnmatch(name, entry->d_name, FNM_PERIOD) != 0)
            continue;
        search->matches_left--;
        SCOPED_FREE char *path = string_format("%s/%s", folder, entry->d_name);
        read_matches(search, place, path, rest);
    }
}

static void read_places(struct search *search, const char *folder, const struct place *places)
{
    for (const struct place *place = places; place->pattern && !has_names(&search->names); place++) {
        const char *mark = strchr(place->pattern, '@');
        SCOPED_FREE char *pattern = mark ? string_format("%.*s%s%s", (int)(mark - place->pattern),
                                                         place->pattern, search->id, mark + 1)
                                         : string_copy(place->pattern);
        search->matches_left = MOST_MATCHES;
        search->bytes_left = places == home_places ? MOST_BYTES_AT_HOME : MOST_BYTES;
        /* A stall in one place must not hide the others. */
        if (deadline_step(hash_pair(hash_bytes(folder, strlen(folder)), (uintptr_t)place)))
            read_matches(search, place, folder, pattern);
    }
}

/* The home of the user whose slice holds @path, or NULL. */
static char *find_home(int root_fd, const char *path)
{
    size_t length;
    SCOPED_FREE char *text =
        text_starts_with(path, USER_SLICE) ? read_text(root_fd, "/etc/passwd", MOST_BYTES, &length) : NULL;
    SCOPED_FILE FILE *users = text ? fmemopen(text, length, "r") : NULL;
    char buffer[4096];
    for (struct passwd user, *found; users && fgetpwent_r(users, &user, buffer, sizeof(buffer), &found) == 0;)
        if (user.pw_uid == strtoul(path + strlen(USER_SLICE), NULL, 10))
            return string_copy(user.pw_dir);
    return NULL;
}

/* ctr lets its user choose the id, and makes the cgroup /NAMESPACE/ID. Returns the length of that, or 0. */
static size_t measure_chosen_id(const char *path)
{
    const char *slash = *path ? strchr(path + 1, '/') : NULL;
    if (!slash || memmem(path, (size_t)(slash - path), ".slice", 6))
        return 0;
    return (size_t)(strchrnul(slash + 1, '/') - path);
}

static void read_chosen_id(struct search *search, const char *path)
{
    int length = (int)measure_chosen_id(path);
    SCOPED_FREE char *bundle = string_format("/run/" CONTAINERD_TASKS "%.*s", length, path);
    SCOPED_FD int handle = length ? root_file_find(search->root_fd, bundle) : -1;
    if (handle >= 0)
        set_name(search->names.container, path_basename(bundle));
}

/* A user can make a cgroup of any name below their own systemd, so the host's files do not speak for it. */
static bool is_made_by_a_user(const char *path)
{
    return fnmatch(USER_SLICE "[1-9]*.slice/user@*", path, 0) == 0;
}

/* A user's files name only their own containers, and put none in a pod. */
static void read_id(struct search *search, const char *path, const char *id)
{
    memcpy(search->id, id, FULL_CONTAINER_ID_LENGTH);
    if (!is_made_by_a_user(path))
        read_places(search, "", host_places);
    SCOPED_FREE char *home = has_names(&search->names) ? NULL : find_home(search->root_fd, path);
    if (!home)
        return;
    read_places(search, home, home_places);
    *search->names.namespace = *search->names.pod = '\0';
}

/* The outermost container that has names gives them, since it can call the cgroups inside it anything. */
struct container_names container_names_read(int root_fd, const char *path)
{
    struct search search = {.root_fd = root_fd};
    SCOPED_FREE char *folders = string_copy(path);
    int ids_left = MOST_NESTED;
    for (char *rest = folders, *name; ids_left && !has_names(&search.names) && (name = strsep(&rest, "/"));) {
        const char *id = container_id_in(name);
        if (!id)
            continue;
        read_id(&search, path, id);
        ids_left--;
    }
    if (!container_id_in(path))
        read_chosen_id(&search, path);
    return search.names;
}

struct job {
    struct container_names names;
    char path[];
};

static void run_job(void *argument)
{
    struct job *job = argument;
    SCOPED_FD int root_fd = root_file_open_root(1);
    if (root_fd < 0)
        root_fd = root_file_open_root(getpid());
    job->names = container_names_read(root_fd, job->path);
}

static struct container_names read_in_time(const char *path, int64_t timeout)
{
    struct job *job = memory_allocate(1, sizeof(*job) + strlen(path) + 1);
    memcpy(job->path, path, strlen(path));
    if (!deadline_call((uintptr_t)host_places, timeout, run_job, free, job))
        return (struct container_names){0};
    struct container_names names = job->names;
    free(job);
    return names;
}

struct answer {
    struct container_names names;
    int64_t asked_at, pause;
};

DEFINE_HASH_MAP(answer_map, struct answer)

struct container_names container_names_find(const char *path, int64_t timeout)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct answer_map answers;
    const char *id = path ? container_id_in(path) : NULL;
    size_t length = id ? (size_t)(id - path) + FULL_CONTAINER_ID_LENGTH : path ? measure_chosen_id(path) : 0;
    if (!length)
        return (struct container_names){0};

    pthread_mutex_lock(&lock);
    if (answers.count >= MOST_REMEMBERED)
        answer_map_deinit(&answers);
    struct answer *answer = answer_map_put(&answers, hash_bytes(path, length));
    int64_t now = clock_monotonic();
    if (!has_names(&answer->names) && now - answer->asked_at >= answer->pause) {
        int64_t pause = 2 * answer->pause + SECOND;
        *answer =
            (struct answer){read_in_time(path, timeout), now, pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE};
    }
    struct container_names names = answer->names;
    pthread_mutex_unlock(&lock);
    return names;
}
