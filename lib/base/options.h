/*
 * Options are described once, in tables that drive flags, --help, config keys and URL
 * parameters. A group binds a table to the struct that its options fill in, so commands
 * share whole groups: TARGET, VIEW, OUTPUT.
 */
#pragma once

#include <stddef.h>

#include "lib/base/error.h"
#include "lib/base/sink.h"
#include "lib/base/vector.h"

struct option_spec {
    const char *name;       /* Without the dashes. NULL for a flag that has only a letter. */
    char letter;            /* Or 0. */
    const char *value_name; /* As --help shows it. NULL when the option takes no value. */
    const char *help;       /* NULL hides it from --help. A newline starts another line. */
    /* Stores @value in @field, which is at @offset in the group's struct. It may keep the pointer. */
    struct error *(*set)(void *field, const char *value);
    size_t offset;
};

struct option_group {
    const char *title;
    const struct option_spec *specs; /* Ends with an entry that has no @set. */
    void *settings;
    bool abbreviates; /* A unique prefix of a name in this group stands for it. */
};

struct string_list {
    const char **items;
    size_t count, capacity;
};

struct command_line {
    const struct option_group *groups; /* Ends with an entry that has no @specs. */
    bool stop_at_operand;              /* The first operand starts another program's command line. */

    struct string_list operands; /* Followed by a NULL, as exec wants. */
    bool help;                   /* -h or --help was given. */
};

/* Takes --name VALUE, --name=VALUE, -x VALUE, -xVALUE, bundled letters and "--". Skips @argv[0]. */
struct error *command_line_parse(struct command_line *line, int argc, char **argv);
void command_line_deinit(struct command_line *line);

/* Sets one option by its exact long name, for config keys and URL parameters. */
struct error *options_set(const struct option_group *groups, const char *name, const char *value);

void options_write_help(const struct option_group *groups, struct sink *sink);

/* Setters for the usual field types. */
struct error *option_set_flag(void *field, const char *value);     /* bool: NULL, "", yes, no, 1, 0... */
struct error *option_set_string(void *field, const char *value);   /* const char * */
struct error *option_add_string(void *field, const char *value);   /* struct string_list */
struct error *option_set_duration(void *field, const char *value); /* int64_t, above zero */
struct error *option_set_size(void *field, const char *value);     /* uint64_t */
struct error *option_ignore(void *field, const char *value);
