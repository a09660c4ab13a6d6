#include "lib/base/options.h"

#include <strings.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum {
    HELP_COLUMN = 30
};

struct match {
    const struct option_spec *spec;
    void *settings;
};

struct arguments {
    char **next, **end;
};

static struct error *apply(struct match match, const char *value)
{
    return match.spec->set((char *)match.settings + match.spec->offset, value);
}

/* Finds an option by its whole @name, or by @letter if @name is NULL. */
static struct match find(const struct option_group *groups, const char *name, char letter)
{
    for (const struct option_group *group = groups; group->specs; group++)
        for (const struct option_spec *spec = group->specs; spec->set; spec++)
            if (name ? spec->name && text_equals(spec->name, name) : spec->letter == letter)
                return (struct match){spec, group->settings};
    return (struct match){0};
}

static struct error *unknown_option(const char *dashes, const char *name)
{
    return error_remedy(error_usage("unknown option %s%s", dashes, name), "Add --help to list the options.");
}

static struct error *find_abbreviated(const struct option_group *groups, const char *prefix,
                                      struct match *match)
{
    for (const struct option_group *group = groups; group->specs; group++)
        for (const struct option_spec *spec = group->specs; group->abbreviates && spec->set; spec++) {
            if (!*prefix || !spec->name || !text_starts_with(spec->name, prefix))
                continue;
            if (match->spec)
                return error_remedy(error_usage("--%s is ambiguous", prefix), "Write --%s or --%s.",
                                    match->spec->name, spec->name);
            *match = (struct match){spec, group->settings};
        }
    return match->spec ? NULL : unknown_option("--", prefix);
}

static struct error *parse_long(struct command_line *line, const char *word, struct arguments *rest)
{
    size_t length = strcspn(word, "=");
    SCOPED_FREE char *name = memory_copy(word, length);
    const char *value = word[length] ? word + length + 1 : NULL;
    struct match match = find(line->groups, name, 0);
    if (!match.spec && text_equals(name, "help")) {
        line->help = true;
        return NULL;
    }
    if (!match.spec)
        TRY(find_abbreviated(line->groups, name, &match));
    if (match.spec->value_name && !value) {
        if (rest->next == rest->end)
            return error_usage("--%s needs a value: %s", match.spec->name, match.spec->value_name);
        value = *rest->next++;
    }
    return error_prefix(apply(match, value), "--%s", match.spec->name);
}

/* Perl scripts take "-title" for "--title", so it turns up in commands that were written for them. */
static struct error *unknown_letter(const struct option_group *groups, const char *word, char letter)
{
    struct error *error = unknown_option("-", (char[]){letter, '\0'});
    SCOPED_FREE char *name = memory_copy(word, strcspn(word, "="));
    struct match match = find(groups, name, 0);
    if (!match.spec && strlen(name) > 2)
        error_destroy(find_abbreviated(groups, name, &match));
    return match.spec ? error_remedy(error, "Write --%s, with two dashes.", match.spec->name) : error;
}

static struct error *parse_letters(struct command_line *line, const char *word, struct arguments *rest)
{
    for (const char *letters = word; *letters; letters++) {
        struct match match = find(line->groups, NULL, *letters);
        if (!match.spec && *letters == 'h') {
            line->help = true;
            continue;
        }
        if (!match.spec)
            return unknown_letter(line->groups, word, *letters);
        if (!match.spec->value_name) {
            TRY(apply(match, NULL));
            continue;
        }
        if (!letters[1] && rest->next == rest->end)
            return error_usage("-%c needs a value: %s", *letters, match.spec->value_name);
        return error_prefix(apply(match, letters[1] ? letters + 1 : *rest->next++), "-%c", *letters);
    }
    return NULL;
}

struct error *command_line_parse(struct command_line *line, int argc, char **argv)
{
    struct arguments rest = {argv + 1, argv + argc};
    bool operands_only = false;
    while (rest.next < rest.end) {
        const char *word = *rest.next++;
        if (operands_only || word[0] != '-' || !word[1]) {
            vector_push(&line->operands, word);
            operands_only |= line->stop_at_operand;
        } else if (text_equals(word, "--")) {
            operands_only = true;
        } else {
            TRY(word[1] == '-' ? parse_long(line, word + 2, &rest) : parse_letters(line, word + 1, &rest));
        }
    }
    vector_push(&line->operands, NULL);
    line->operands.count--;
    return NULL;
}

void command_line_deinit(struct command_line *line)
{
    vector_deinit(&line->operands);
}

struct error *options_set(const struct option_group *groups, const char *name, const char *value)
{
    struct match match = find(groups, name, 0);
    if (!match.spec)
        return error_usage("unknown option '%s'", name);
    if (match.spec->value_name && !value)
        return error_usage("%s needs a value: %s", name, match.spec->value_name);
    return error_prefix(apply(match, value), "%s", name);
}

static void write_option_help(const struct option_spec *spec, struct sink *sink)
{
    char letter[] = {'-', spec->letter, spec->name ? ',' : '\0', ' ', '\0'};
    SCOPED_FREE char *flag = string_format(
        "  %s%s%s%s%s", spec->letter ? letter : "    ", spec->name ? "--" : "", spec->name ? spec->name : "",
        spec->value_name ? " " : "", spec->value_name ? spec->value_name : "");
    const char *margin = flag;
    if (strlen(flag) + 2 > HELP_COLUMN) {
        sink_printf(sink, "%s\n", flag);
        margin = "";
    }
    for (const char *text = spec->help; *text; margin = "") {
        size_t length = strcspn(text, "\n");
        sink_printf(sink, "%-*s%.*s\n", HELP_COLUMN, margin, (int)length, text);
        text += length + (text[length] == '\n');
    }
}

void options_write_help(const struct option_group *groups, struct sink *sink)
{
    for (const struct option_group *group = groups; group->specs; group++) {
        if (group->title)
            sink_printf(sink, "\n%s:\n", group->title);
        for (const struct option_spec *spec = group->specs; spec->set; spec++)
            if (spec->help)
                write_option_help(spec, sink);
    }
}

struct error *option_set_flag(void *field, const char *value)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    if (!value || !*value)
        value = "yes";
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (strcasecmp(value, words[i]) == 0) {
            *(bool *)field = i % 2;
            return NULL;
        }
    return error_usage("'%s' is not yes or no", value);
}

struct error *option_set_string(void *field, const char *value)
{
    *(const char **)field = value;
    return NULL;
}

struct error *option_add_string(void *field, const char *value)
{
    struct string_list *list = field;
    vector_push(list, value);
    return NULL;
}

struct error *option_set_duration(void *field, const char *value)
{
    int64_t *duration = field;
    TRY(parse_duration(value, duration));
    return *duration > 0 ? NULL : error_usage("the duration must be above zero");
}

struct error *option_set_size(void *field, const char *value)
{
    return parse_size(value, field);
}

struct error *option_ignore(void *field, const char *value)
{
    (void)field;
    (void)value;
    return NULL;
}
