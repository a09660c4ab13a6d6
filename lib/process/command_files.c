#include "lib/process/command_files.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/vector.h"
#include "lib/elf/image.h"

struct prediction {
    VECTOR(const char *) environment; /* Ends with NULL. */
    void (*visit)(void *context, const char *path);
    void *context;
};

static const char **find_variable(const struct prediction *prediction, const char *setting)
{
    size_t length = strcspn(setting, "=") + 1;
    const char **variable = prediction->environment.items;
    while (*variable && strncmp(*variable, setting, length) != 0)
        variable++;
    return variable;
}

static void set_variable(struct prediction *prediction, const char *setting)
{
    const char **variable = find_variable(prediction, setting);
    bool is_new = !*variable;
    *variable = setting;
    if (is_new)
        vector_push(&prediction->environment, NULL);
}

static char *find_program(const struct prediction *prediction, const char *name)
{
    if (strchr(name, '/'))
        return string_format("%s%s", *name == '/' ? "" : "./", name);
    const char *search_path = *find_variable(prediction, "PATH=");
    SCOPED_FREE char *folders = string_copy(search_path ? search_path + strlen("PATH=") : "/bin:/usr/bin");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        SCOPED_FREE char *path = string_format("%s/%s", *folder ? folder : ".", name);
        if (access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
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
static void visit_libraries(const struct prediction *prediction, char *loader, char *program)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t lister;
    int code = posix_spawn(&lister, loader, &actions, NULL, (char *[]){loader, "--list", program, NULL},
                           (char *const *)prediction->environment.items);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    SCOPED_FILE FILE *list = fdopen(ends[0], "r");
    for (char line[2 * PATH_MAX]; list && fgets(line, sizeof(line), list);) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        if (!address || address == line)
            continue;
        address[-1] = '\0';
        prediction->visit(prediction->context, arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"));
    }
    if (!code)
        waitpid(lister, NULL, 0);
}

static void visit_program(const struct prediction *prediction, const char *name)
{
    SCOPED_FREE char *path = find_program(prediction, name);
    char loader[PATH_MAX];
    if (!path || access(path, X_OK) != 0)
        return;
    prediction->visit(prediction->context, path);
    if (read_loader(path, loader))
        visit_libraries(prediction, loader, path);
}

void command_files_visit(const char *const *command, void (*visit)(void *context, const char *path),
                         void *context)
{
    struct prediction prediction = {.visit = visit, .context = context};
    for (char **variable = environ; variable && *variable; variable++)
        vector_push(&prediction.environment, *variable);
    vector_push(&prediction.environment, NULL);

    /* An option of env ends the prediction: a later word might be no program that is about to run. */
    for (const char *const *word = command; *word && **word != '-';) {
        visit_program(&prediction, *word);
        if (!text_equals(path_basename(*word), "env"))
            break;
        for (word++; *word && **word != '-' && strchr(*word, '='); word++)
            set_variable(&prediction, *word);
    }
    vector_deinit(&prediction.environment);
}
