#include "tests/unit/symbol_fixture.h"

#include <fcntl.h>

#include "lib/base/scope.h"
#include "lib/elf/image.h"
#include "lib/process/root_file.h"

struct scratch {
    char path[32];
    int previous_fd;
};

int symbol_fixture_enter(void **state)
{
    struct scratch *scratch = memory_allocate(1, sizeof(*scratch));
    *scratch = (struct scratch){"/tmp/smolder-symbols-XXXXXX", open(".", O_PATH | O_CLOEXEC)};
    *state = scratch;
    unsetenv("DEBUGINFOD_URLS");
    return mkdtemp(scratch->path) ? chdir(scratch->path) : -1;
}

int symbol_fixture_leave(void **state)
{
    SCOPED_FREE struct scratch *scratch = *state;
    SCOPED_FD int previous_fd = scratch->previous_fd;
    fixture_run("rm -rf %s", scratch->path);
    return fchdir(previous_fd);
}

static uint64_t run_command(const char *format, va_list arguments)
{
    char command[2048], line[256] = "";
    vsnprintf(command, sizeof(command), format, arguments);
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): the tests' own commands. */
    assert_non_null(output);
    uint64_t number = fgets(line, sizeof(line), output) ? strtoull(line, NULL, 16) : 0;
    while (fgets(line, sizeof(line), output))
        continue;
    if (pclose(output) != 0)
        fail_msg("failed: %s", command);
    return number;
}

void fixture_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    run_command(format, arguments);
    va_end(arguments);
}

uint64_t fixture_number(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    uint64_t number = run_command(format, arguments);
    va_end(arguments);
    assert_int_not_equal(number, 0);
    return number;
}

void fixture_write(const char *path, const char *text)
{
    SCOPED_FILE FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
}

uint64_t fixture_symbol(const char *path, const char *name)
{
    return fixture_number("nm %s | awk '$3 == \"%s\"'", path, name);
}

struct symbolizer *fixture_symbolizer(struct symbolizer_options options)
{
    struct symbolizer *symbolizer = NULL;
    assert_succeeds(symbolizer_create(&options, &symbolizer));
    return symbolizer;
}

void fixture_release(struct symbolizer **symbolizer)
{
    symbolizer_destroy(*symbolizer);
}

static void write_stack(const struct profile *profile, stack_id stack, FILE *text)
{
    if (profile_caller(profile, stack) != STACK_EMPTY) {
        write_stack(profile, profile_caller(profile, stack), text);
        fputc(';', text);
    }
    const struct frame *frame = profile_leaf(profile, stack);
    fprintf(text, "%s%s", profile_string(profile, frame->name), frame->flags & FRAME_INLINED ? "_[i]" : "");
}

static struct naming_result name_frame(struct symbolizer *symbolizer, struct profile *profile,
                                       struct frame frame, struct unnamed_profile unnamed)
{
    profile_add_value_type(profile, "samples", "count");
    stack_id stack = stack_trie_push(&profile->stacks, STACK_EMPTY, profile_add_frame(profile, &frame));
    profile_add_row(profile, (struct row){.stack = stack}, (double[]){3});
    SCOPED(profile_deinit) struct profile named;
    profile_init(&named);
    unnamed.profile = profile;
    symbolizer_name_profile(symbolizer, &unnamed, &named);
    assert_int_equal(named.rows.count, 1);
    assert_true(profile_total(&named, 0) == 3);

    const struct frame *leaf = profile_leaf(&named, named.rows.items[0].stack);
    struct naming_result result = {.line = leaf->line, .nameless = named.quality[QUALITY_NAMELESS]};
    snprintf(result.file, sizeof(result.file), "%s", profile_string(&named, leaf->file));
    snprintf(result.module, sizeof(result.module), "%s",
             profile_string(&named, named.modules.items[leaf->module].path));
    FILE *text = fmemopen(result.stack, sizeof(result.stack), "w");
    write_stack(&named, named.rows.items[0].stack, text);
    fclose(text);
    text = fmemopen(result.notes, sizeof(result.notes), "w");
    vector_for_each (note, &named.notes)
        fprintf(text, "%s: %s. %s\n", profile_string(&named, note->subject),
                profile_string(&named, note->cause), profile_string(&named, note->remedy));
    fclose(text);
    return result;
}

struct naming_result fixture_name_with(struct symbolizer *symbolizer, const char *path, const char *build_id,
                                       struct module_files files, uint64_t address)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    files.find_in_root = root_file_find;
    struct frame frame = {.address = address, .module = profile_add_module(&profile, path, build_id)};
    return name_frame(
        symbolizer, &profile, frame,
        (struct unnamed_profile){.files = (struct module_files[]){{.fd = -1, .root_fd = -1}, files}});
}

struct naming_result fixture_name(struct symbolizer *symbolizer, const char *path, uint64_t address)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED(elf_image_deinit) struct elf_image image;
    elf_image_init(&image, fd);
    return fixture_name_with(symbolizer, path, build_id_format(&image.build_id).text,
                             (struct module_files){.fd = fd, .root_fd = -1}, address);
}

struct naming_result fixture_name_kernel(struct symbolizer *symbolizer, uint64_t address,
                                         const struct kernel_symbol *announced)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    return name_frame(
        symbolizer, &profile, (struct frame){.address = address, .kind = FRAME_KERNEL},
        (struct unnamed_profile){.kernel_symbols = announced, .kernel_symbol_count = !!announced});
}
