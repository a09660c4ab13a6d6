/* A view's options. view_apply.c puts them to work. */
#include "lib/profile/view.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/timing.h"

const char *const view_recorded_keys[] = {
    "comm",      "pid",      "thread",         "tid",     "cpu",     "cgroup", "unit",   "container", "pod",
    "namespace", "pod_name", "container_name", "context", "softirq", "state",  "reason", "ancestors", NULL};

static bool is_recorded_key(const char *key)
{
    for (size_t i = 0; view_recorded_keys[i]; i++)
        if (text_equals(key, view_recorded_keys[i]))
            return true;
    return false;
}

static bool profile_has_key(const struct profile *profile, const char *key)
{
    string_id id = string_table_find(&profile->strings, key);
    for (labels_id labels = 1; id && labels < profile->label_sets.entries.count; labels++)
        if (profile_label_value(profile, labels, id))
            return true;
    return false;
}

static struct error *unknown_key(const char *key)
{
    struct sink keys;
    sink_init_memory(&keys);
    for (size_t i = 0; view_recorded_keys[i]; i++)
        sink_printf(&keys, "%s%s", i ? ", " : "", view_recorded_keys[i]);
    SCOPED_FREE char *list = sink_take(&keys, NULL);
    return error_remedy(error_usage("there is no label '%s'", key), "Smolder records these: %s.", list);
}

static struct error *check_key_early(const struct view *view, const char *key)
{
    return is_recorded_key(key) || (view->any_label && *key) ? NULL : unknown_key(key);
}

static struct error *check_key(const struct profile *profile, const char *key)
{
    return is_recorded_key(key) || profile_has_key(profile, key) ? NULL : unknown_key(key);
}

void view_add_filter(struct view *view, const char *key, const char *glob, bool negated)
{
    vector_push(&view->filters, (struct view_filter){string_copy(key), string_copy(glob), negated});
}

static struct error *add_filter(void *field, const char *value)
{
    const char *equals = strchr(value, '=');
    if (!equals)
        return error_remedy(error_usage("'%s' is not KEY=GLOB or KEY!=GLOB", value),
                            "Write it like comm=nginx or 'comm!=kworker*'.");
    bool negated = equals > value && equals[-1] == '!';
    SCOPED_FREE char *key = memory_copy(value, (size_t)(equals - value) - negated);
    TRY(check_key_early(field, key));
    view_add_filter(field, key, equals + 1, negated);
    return NULL;
}

static struct error *add_roots(void *field, const char *value)
{
    struct view *view = field;
    view->roots_given = true;
    if (text_equals(value, "none"))
        return NULL;
    do {
        size_t length = strcspn(value, ",");
        SCOPED_FREE char *key = memory_copy(value, length);
        TRY(check_key_early(view, key));
        if (view->roots.count == PROFILE_MAX_LABELS)
            return error_usage("at most %d labels can be roots", PROFILE_MAX_LABELS);
        vector_push(&view->roots, TAKE(key));
        value += length;
    } while (*value++);
    return NULL;
}

static struct error *add_pattern(void *field, const char *value)
{
    struct view_patterns *patterns = field;
    int code;
    size_t offset;
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)value, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if (!pattern) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(code, cause, sizeof(cause));
        return error_remedy(error_usage("'%s' is not a regular expression: %s", value, (char *)cause),
                            "Put a backslash before any of ( ) [ ] * + ? that stands for itself.");
    }
    vector_push(patterns, (struct view_pattern){string_copy(value), pattern});
    return NULL;
}

static struct error *set_stacks(void *field, const char *value)
{
    if (!text_equals(value, "user") && !text_equals(value, "kernel"))
        return error_usage("'%s' is not user or kernel", value);
    *(enum view_stacks *)field = text_equals(value, "user") ? VIEW_STACKS_USER : VIEW_STACKS_KERNEL;
    return NULL;
}

static struct error *set_short_names(void *field, const char *value)
{
    bool on;
    TRY(option_set_flag(&on, value));
    *(enum view_names *)field = on ? VIEW_NAMES_SHORT : VIEW_NAMES_FULL;
    return NULL;
}

static struct error *set_full_names(void *field, const char *value)
{
    bool on;
    TRY(option_set_flag(&on, value));
    *(enum view_names *)field = on ? VIEW_NAMES_FULL : VIEW_NAMES_SHORT;
    return NULL;
}

const struct option_spec view_option_specs[] = {
    {"only", 0, "KEY=GLOB",
     "Keep samples by label, or drop them with KEY!=GLOB. Keys:\n"
     "comm pid thread tid cpu cgroup unit container pod\nnamespace pod_name container_name context "
     "softirq\nstate reason ancestors",
     add_filter, 0},
    {"by", 0, "KEY[,KEY]", "Labels that become root frames, or none (default comm)", add_roots, 0},
    {"focus", 0, "REGEX", "Keep the stacks that have a matching frame", add_pattern,
     offsetof(struct view, focus)},
    {"ignore", 0, "REGEX", "Drop the stacks that have a matching frame", add_pattern,
     offsetof(struct view, ignore)},
    {"stacks", 0, "user|kernel", "Keep only that part of each stack", set_stacks,
     offsetof(struct view, stacks)},
    {"value", 0, "NAME", "The value to draw, such as cpu or alloc_space", option_set_string,
     offsetof(struct view, value)},
    {"no-inline", 0, NULL, "Leave inlined frames out", option_set_flag, offsetof(struct view, no_inline)},
    {"lines", 0, NULL, "Add file and line to each frame", option_set_flag, offsetof(struct view, lines)},
    {"short-names", 0, NULL, "Leave out template arguments, as tables and graphs do", set_short_names,
     offsetof(struct view, names)},
    {"full-names", 0, NULL, "Keep them, as folded text and JSON do", set_full_names,
     offsetof(struct view, names)},
    {"idle", 0, NULL, "Include truly idle samples", option_set_flag, offsetof(struct view, idle)},
    {0},
};

static void patterns_deinit(struct view_patterns *patterns)
{
    vector_for_each (pattern, patterns) {
        free(pattern->text);
        pcre2_code_free(pattern->code);
    }
    vector_deinit(patterns);
}

void view_deinit(struct view *view)
{
    vector_for_each (filter, &view->filters) {
        free(filter->key);
        free(filter->glob);
    }
    vector_deinit(&view->filters);
    vector_for_each (root, &view->roots)
        free(*root);
    vector_deinit(&view->roots);
    patterns_deinit(&view->focus);
    patterns_deinit(&view->ignore);
    id_list_deinit(&view->descendants);
}

static bool is_thread_key(const char *key)
{
    for (const char *const *known = thread_label_keys; *known; known++)
        if (text_equals(key, *known))
            return true;
    return false;
}

bool view_needs_label(const struct view *view, const char *key)
{
    if (text_equals(key, "context") || text_equals(key, "reason") || text_equals(key, "state") ||
        text_equals(key, LABEL_LONGEST_WAIT) || (!view->roots_given && text_equals(key, "comm")))
        return true;
    if (view->sample_times && is_thread_key(key))
        return true;
    if (text_equals(key, "ancestors") && view_needs_label(view, "pid"))
        return true;
    vector_for_each (filter, &view->filters)
        if (text_equals(filter->key, key) ||
            (text_equals(filter->key, "container") && text_equals(key, "container_name")))
            return true;
    vector_for_each (root, &view->roots)
        if (text_equals(*root, key))
            return true;
    return false;
}

static bool are_alternatives(const struct view_filter *left, const struct view_filter *right)
{
    return text_equals(left->key, right->key) && left->negated == right->negated;
}

/* Writes nothing unless @first is the first of its key. */
static void describe_alternatives(const struct view *view, const struct view_filter *first, struct sink *sink)
{
    enum {
        LISTED = 4
    };
    size_t count = 0;
    vector_for_each (filter, &view->filters) {
        if (!are_alternatives(filter, first))
            continue;
        if (filter < first)
            return;
        if (!count)
            sink_printf(sink, "%s%s%s", sink->length ? ", " : "", first->key, first->negated ? "!=" : "=");
        if (count++ < LISTED)
            sink_printf(sink, "%s%s", count > 1 ? "|" : "", filter->glob);
    }
    if (count > LISTED)
        sink_printf(sink, " and %zu more", count - LISTED);
    if (view->children && !first->negated && text_equals(first->key, "pid"))
        sink_string(sink, " with descendants");
}

static void describe_patterns(const struct view_patterns *patterns, const char *lead, struct sink *sink)
{
    vector_for_each (pattern, patterns)
        if (pattern == patterns->items)
            sink_printf(sink, "%s%s %s", sink->length ? ", " : "", lead, pattern->text);
        else
            sink_printf(sink, " or %s", pattern->text);
}

char *view_describe_filters(const struct view *view)
{
    struct sink sink;
    sink_init_memory(&sink);
    vector_for_each (filter, &view->filters)
        describe_alternatives(view, filter, &sink);
    describe_patterns(&view->focus, "stacks with", &sink);
    describe_patterns(&view->ignore, "stacks without", &sink);
    return sink_take(&sink, NULL);
}

int view_value(const struct view *view, const struct profile *profile)
{
    if (!view->value)
        return (int)profile->default_value;
    for (size_t i = 0; i < profile->value_count; i++)
        if (text_equals(profile_string(profile, profile->value_types[i].name), view->value))
            return (int)i;
    return -1;
}

struct error *view_check(const struct view *view, const struct profile *profile)
{
    vector_for_each (filter, &view->filters)
        TRY(check_key(profile, filter->key));
    vector_for_each (root, &view->roots)
        TRY(check_key(profile, *root));
    if (view_value(view, profile) >= 0)
        return NULL;
    struct sink names;
    sink_init_memory(&names);
    for (size_t i = 0; i < profile->value_count; i++)
        sink_printf(&names, "%s%s", i ? ", " : "", profile_string(profile, profile->value_types[i].name));
    SCOPED_FREE char *list = sink_take(&names, NULL);
    return error_remedy(error_usage("this profile has no value '%s'", view->value),
                        "Give --value one of these: %s.", list);
}
