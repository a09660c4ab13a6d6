#include "lib/import/perf_names.h"

#include "lib/base/scope.h"

static bool is_jit_module(struct slice module)
{
    struct slice file = slice_basename(module);
    return (slice_starts_with(file, "perf-") && slice_ends_with(file, ".map")) ||
           (slice_starts_with(file, "jitted-") && slice_ends_with(file, ".so"));
}

static bool is_kernel_module(struct slice module)
{
    struct slice file = slice_basename(module);
    if (slice_starts_with(module, "["))
        return !slice_find(module, "unknown");
    return slice_starts_with(file, "vmlinux") || slice_ends_with(file, "vmlinux") ||
           slice_ends_with(file, ".ko") || slice_find(file, ".ko.");
}

static enum frame_kind classify(const struct import_options *options, struct slice module)
{
    static const char *const user_regions[] = {"[vdso", "[vsyscall", "[heap", "[stack", "[anon", "[uprobes"};
    if (is_jit_module(module))
        return options->jit || !options->collapsing ? FRAME_JIT : FRAME_USER;
    if (!is_kernel_module(module))
        return FRAME_USER;
    if (options->collapsing)
        return options->kernel ? FRAME_KERNEL : FRAME_USER;
    for (size_t i = 0; i < ARRAY_LENGTH(user_regions); i++)
        if (slice_starts_with(module, user_regions[i]))
            return FRAME_USER;
    return FRAME_KERNEL;
}

/* The script cuts at the first bracket of all, which merges the likes of "std::function<void (int)>::...". */
static struct slice drop_arguments(struct slice name, bool like_script)
{
    char *receiver = slice_find(name, ".(");
    if (receiver && slice_find(slice_between(receiver, slice_end(name)), ")."))
        return name; /* Go: "net/http.(*conn).serve" */
    size_t depth = 0;
    for (size_t i = 0; i < name.length; i++) {
        struct slice before = {name.text, i}, rest = slice_from(name, i);
        if (!like_script && slice_ends_with(before, "operator")) {
            size_t end = i + (slice_starts_with(rest, "()") ? 2 : 0);
            while (end < name.length && strchr("<>=-", name.text[end]))
                end++;
            if (end > i) {
                i = end - 1;
                continue;
            }
        }
        char byte = name.text[i];
        if (!like_script && (byte == '<' || byte == '{'))
            depth++;
        else if (depth && (byte == '}' || (byte == '>' && name.text[i - 1] != '-')))
            depth--;
        else if (byte == '(' && i && !depth && !slice_starts_with(rest, "(anonymous namespace)"))
            return before;
    }
    return name;
}

/* Works in place. */
static struct slice tidy(struct slice name, bool like_script, bool is_java)
{
    name = drop_arguments(name, like_script);
    size_t length = 0;
    for (size_t i = 0; i < name.length; i++)
        if (name.text[i] != '"' && name.text[i] != '\'')
            name.text[length++] = name.text[i] == ';' ? ':' : name.text[i];
    name.length = length;
    if (is_java && slice_find_byte(name, '/'))
        slice_take_prefix(&name, "L");
    return name;
}

static char *describe_nameless(const struct perf_frame *frame, struct slice module, bool with_address)
{
    struct slice place = slice_basename(module);
    if (!place.length || slice_equals(place, FRAME_NAME_UNKNOWN))
        place = slice_of("unknown");
    if (with_address)
        return string_format("[%.*s <%.*s>]", SLICE_ARGUMENTS(place),
                             SLICE_ARGUMENTS(slice_trim_start(frame->address)));
    return string_format("[%.*s]", SLICE_ARGUMENTS(place));
}

/* Java's map agent writes inlined calls as "outer->inner". Takes the innermost, if there is more than one. */
static bool take_inlined(struct slice *symbol, struct slice *inlined)
{
    for (struct slice rest = *symbol; rest.length;) {
        char *tip = slice_find_last_byte(rest, '>');
        if (!tip)
            break;
        rest = slice_between(rest.text, tip);
        if (slice_take_suffix(&rest, "-") && rest.length && !slice_ends_with(rest, "operator") &&
            !slice_ends_with(rest, " ")) {
            *inlined = slice_between(tip + 1, slice_end(*symbol));
            *symbol = rest;
            return true;
        }
    }
    return false;
}

static void push_named(struct importer *importer, struct frame frame, struct slice name)
{
    frame.name = importer_intern(importer, name.length ? name : slice_of(FRAME_NAME_UNKNOWN));
    importer_push(importer, profile_add_frame(importer->profile, &frame));
}

void perf_names_push(struct importer *importer, const struct perf_frame *parsed, bool is_java)
{
    const struct import_options *options = importer->options;
    struct slice module = parsed->module, symbol = parsed->symbol;
    slice_take_suffix(&module, " (deleted)");
    struct frame frame = {.kind = classify(options, module)};
    if (!options->collapsing && slice_equals(module, "inlined")) {
        frame.flags = FRAME_INLINED;
    } else if (!options->collapsing && !slice_equals(module, FRAME_NAME_UNKNOWN)) {
        SCOPED_FREE char *path = memory_copy(module.text, module.length);
        frame.module = profile_add_module(importer->profile, path, NULL);
    }
    if (perf_frame_is_nameless(parsed)) {
        SCOPED_FREE char *name = describe_nameless(parsed, module, options->addresses);
        frame.flags |= FRAME_NAMELESS;
        push_named(importer, frame, slice_of(name));
    } else {
        struct frame inner = frame;
        inner.flags |= FRAME_INLINED;
        for (struct slice inlined; (is_java || is_jit_module(module)) && take_inlined(&symbol, &inlined);) {
            slice_take_suffix(&inlined, "_[i]");
            push_named(importer, inner, tidy(inlined, options->collapsing, is_java));
        }
        push_named(importer, frame, tidy(symbol, options->collapsing, is_java));
    }
}
