#include "daemon/settings.h"

#include <ctype.h>
#include <errno.h>

#include "daemon/http/listener.h"
#include "daemon/push/pyroscope.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/http/socket_path.h"
#include "lib/store/history.h"

#define SHORTEST_WINDOW (100 * MILLISECOND)
#define LONGEST_WINDOW (600 * SECOND)
#define FEWEST_LOOKS 0.1
#define MOST_LOOKS 100.0
#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    MAX_CONFIG_SIZE = 1 << 20,
    MAX_TOKEN_SIZE = 4096,
    SMALLEST_DISK = 64 << 10,
    MAX_LABELS = 16,
};

static struct error *set_text(void *field, const char *value)
{
    return *value ? option_set_string(field, value) : error_usage("the value is empty");
}

static struct error *set_window(void *field, const char *value)
{
    const int64_t *window = field;
    TRY(option_set_duration(field, value));
    return *window >= SHORTEST_WINDOW && *window <= LONGEST_WINDOW
               ? NULL
               : error_usage("'%s' is not from 100ms to 10m", value);
}

static struct error *set_disk(void *field, const char *value)
{
    TRY(option_set_size(field, value));
    return *(uint64_t *)field >= SMALLEST_DISK
               ? NULL
               : error_remedy(error_usage("'%s' is less than 64K", value), "Give a size such as 512M or 2G.");
}

static struct error *set_waits(void *field, const char *value)
{
    char *end;
    double frequency = *(double *)field = strtod(value, &end);
    bool is_number = end != value && (!*end || strcasecmp(end + (*end == ' '), "Hz") == 0);
    if (strcasecmp(value, "off") == 0 ||
        (is_number && (frequency == 0 || (frequency >= FEWEST_LOOKS && frequency <= MOST_LOOKS))))
        return NULL;
    return error_remedy(error_usage("'%s' is not from %g to %g, or off", value, FEWEST_LOOKS, MOST_LOOKS),
                        "Give how many times a second to sample each thread's state, such as 1.");
}

static struct error *set_listen(void *field, const char *value)
{
    struct tcp_address address;
    TRY(tcp_address_parse(value, &address));
    return option_set_string(field, value);
}

static bool is_one_word(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at))
            return false;
    return *text;
}

/* The error leaves the URL out, since it may hold a password. */
static struct error *set_push_url(void *field, const char *value)
{
    const char *host = text_starts_with(value, "http://")    ? value + strlen("http://")
                       : text_starts_with(value, "https://") ? value + strlen("https://")
                                                             : "";
    if (!is_one_word(host) || *host == '/' || strpbrk(host, "?#"))
        return error_remedy(error_usage("that is not an http or https URL without parameters"),
                            "Give the server's address, such as http://pyroscope:4040.");
    return option_set_string(field, value);
}

static struct error *set_tenant(void *field, const char *value)
{
    return is_one_word(value) ? option_set_string(field, value) : error_usage("'%s' is not one word", value);
}

static struct error *set_service(void *field, const char *value)
{
    TRY(pyroscope_check_service_key(value));
    return option_set_string(field, value);
}

/* Pyroscope's name{key=value,...} has no escapes. */
static struct error *add_label(void *field, const char *label)
{
    size_t key_length = strspn(label, LABEL_LETTERS);
    SCOPED_FREE char *printable = text_printable(label, strlen(label));
    if (!key_length || isdigit((unsigned char)*label) || text_starts_with(label, "__") ||
        label[key_length] != '=' || !label[key_length + 1] || strpbrk(label + key_length + 1, "{},=") ||
        !text_equals(label, printable))
        return error_remedy(error_usage("'%s' is not KEY=VALUE", label),
                            "A key has letters, digits and _, and a value has none of { } , =");
    struct string_list *labels = field;
    vector_for_each (old, labels)
        if (strncmp(*old, label, key_length + 1) == 0)
            return option_set_string(old, label);
    return labels->count < MAX_LABELS ? option_add_string(field, label)
                                      : error_usage("at most %d labels fit", MAX_LABELS);
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec history_specs[] = {
    {"state-dir", 0, "DIR", "Where history is kept (default /var/lib/smolder)", set_text,
     FIELD(state_directory)},
    {"window", 0, "DURATION", "How often samples are saved (default 10s)", set_window, FIELD(window)},
    {"waits", 0, "HZ|off", "How often every thread's state is sampled (default 1)", set_waits,
     FIELD(kinds.look_frequency)},
    {"retain", 0, "DURATION", "How long they are kept (default 7d)", option_set_duration, FIELD(retain)},
    {"max-disk", 0, "SIZE", "The most that history may take (default 1G)", set_disk, FIELD(max_disk)},
    {0},
};

static const struct option_spec serving_specs[] = {
    {"socket", 0, "PATH", "The unix socket (default " DEFAULT_SOCKET_PATH ")", set_text, FIELD(socket_path)},
    {"listen", 0, "ADDRESS:PORT", "Serve on TCP too, such as 127.0.0.1:4747", set_listen, FIELD(listen)},
    {"token-file", 0, "FILE", "Holds the bearer token for TCP. Only loopback can\ndo without one", set_text,
     FIELD(token_path)},
    {0},
};

static const struct option_spec push_specs[] = {
    {"push", 0, "URL", "Send each window to this Pyroscope server", set_push_url, FIELD(push_url)},
    {"push-tenant", 0, "ID", "Its tenant, sent as X-Scope-OrgID", set_tenant, FIELD(push_tenant)},
    {"push-service", 0, "KEY",
     "The label that names each service there, or auto:\ncontainer_name, then unit, then comm", set_service,
     FIELD(push_service)},
    {"label", 0, "KEY=VALUE", "A label for what is pushed. Repeatable", add_label, FIELD(labels)},
    {0},
};

static const struct option_spec flag_only_specs[] = {
    {"config", 0, "FILE", "Read this instead of " DEFAULT_CONFIG_PATH, set_text, FIELD(config_path)},
    {"version", 0, NULL, "Print the version", option_set_flag, FIELD(version)},
    {0},
};

struct groups {
    struct option_group items[9];
};

static struct groups groups_for(struct settings *settings, struct target *target, bool for_flags)
{
    return (struct groups){{
        {"Target", target_option_specs, target, false},
        {"Sampling", sampling_option_specs, &settings->sampling, false},
        {"History", history_specs, settings, false},
        {"Incidents", incident_option_specs, &settings->incidents, false},
        {"Serving", serving_specs, settings, false},
        {"Pushing", push_specs, settings, false},
        {"Names", symbolizer_option_specs, &settings->symbols, false},
        {"Other", for_flags ? flag_only_specs : NULL, settings, false},
    }};
}

void settings_write_help(struct sink *sink)
{
    struct settings unused = {0};
    sink_string(sink,
                "Usage: smolderd [TARGET] [OPTION...]\n\n"
                "Samples all the time, keeps a history for smolder query, and serves profiles over HTTP.\n"
                "Each long option is also a key of the config file, as in \"retain = 3d\". Flags win.\n"
                "SIGHUP reloads that file, and SIGTERM saves the open window and exits.\n");
    options_write_help(groups_for(&unused, &unused.target, true).items, sink);
}

static struct error *parse_flags(struct settings *settings, int argc, char **argv)
{
    struct groups groups = groups_for(settings, &settings->target, true);
    SCOPED(command_line_deinit) struct command_line line = {.groups = groups.items};
    TRY(command_line_parse(&line, argc, argv));
    settings->help = line.help;
    return line.operands.count ? error_remedy(error_usage("unexpected argument '%s'", line.operands.items[0]),
                                              "To profile a command, use smolder record.")
                               : NULL;
}

static const char *keep_unquoted(struct arena *strings, const char *value)
{
    size_t length = strlen(value);
    bool quoted = length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value;
    return arena_copy(strings, value + quoted, length - 2 * quoted);
}

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t\v\f");
}

/* INI libraries differ by distribution in their comments, bare keys and longest line, so none is used. */
static struct error *take_line(const struct groups *groups, struct arena *strings, char *line)
{
    for (char *at = line; (at = strpbrk(at, "#;")); at++)
        if (at == line || isspace((unsigned char)at[-1])) {
            *at = '\0';
            break;
        }
    char *value = trim(line);
    if (!*value)
        return NULL;
    if (*value == '[')
        return strchr(value, ']') ? NULL : error_usage("this is not KEY = VALUE");
    const char *key = trim(strsep(&value, "=:"));
    return options_set(groups->items, key, value ? keep_unquoted(strings, trim(value)) : NULL);
}

static struct error *read_config(struct settings *settings, const char *named_path, struct target *target)
{
    const char *path = named_path ? named_path : DEFAULT_CONFIG_PATH;
    size_t length;
    SCOPED_FREE char *text = file_read_all(path, MAX_CONFIG_SIZE, &length);
    if (!text)
        return !named_path && errno == ENOENT ? NULL : error_from_errno(errno, "cannot read %s", path);
    if (strlen(text) != length)
        return error_usage("%s is not text", path);

    /* Otherwise a first comment would swallow a whole file whose lines end in CR. */
    for (char *at = text; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';

    struct groups groups = groups_for(settings, target, false);
    struct error *error = NULL;
    int line = 0;
    for (char *rest = text + (text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0); rest && !error; line++)
        error = take_line(&groups, &settings->strings, strsep(&rest, "\n"));
    if (!error)
        return NULL;
    if (!error->remedy)
        error_remedy(error, "The keys are the long options that smolderd --help lists.");
    return error_prefix(error, "%s:%d", path, line);
}

static struct error *read_token(struct settings *settings)
{
    size_t length;
    char *token = settings->token = file_read_all(settings->token_path, MAX_TOKEN_SIZE, &length);
    if (!token)
        return error_from_errno(errno, "cannot read the token in %s", settings->token_path);
    while (length && isspace((unsigned char)token[length - 1]))
        token[--length] = '\0';
    if (strlen(token) == length && is_one_word(token))
        return NULL;
    return error_remedy(error_usage("%s does not hold a token", settings->token_path),
                        "Put one word of ASCII in it, such as the output of: openssl rand -hex 32");
}

static struct error *check_access(struct settings *settings)
{
    struct tcp_address address;
    if (settings->token_path)
        return read_token(settings);
    if (!settings->listen)
        return NULL;
    TRY(tcp_address_parse(settings->listen, &address));
    if (tcp_address_is_loopback(&address))
        return NULL;
    return error_remedy(
        error_usage("listening on %s needs a token", settings->listen),
        "Profiles reveal what every user runs. Add --token-file FILE, or listen on 127.0.0.1.");
}

static struct settings *create_defaults(void)
{
    struct settings *settings = memory_allocate(1, sizeof(*settings));
    *settings = (struct settings){.sampling.frequency = DEFAULT_FREQUENCY,
                                  .kinds.look_frequency = 1,
                                  .state_directory = HISTORY_DEFAULT_DIRECTORY,
                                  .socket_path = DEFAULT_SOCKET_PATH,
                                  .window = 10 * SECOND,
                                  .incidents = default_incident_settings,
                                  .retain = HISTORY_DEFAULT_RETAIN,
                                  .max_disk = HISTORY_DEFAULT_MAX_DISK};
    return settings;
}

/* The flags are read twice: first to find the file, and then to override it. */
static struct error *load(struct settings *settings, struct settings *flags, int argc, char **argv)
{
    TRY(parse_flags(flags, argc, argv));
    if (flags->help || flags->version)
        return parse_flags(settings, argc, argv);
    /* A target among the flags replaces the file's, rather than adding to it. */
    TRY(read_config(settings, flags->config_path,
                    target_is_given(&flags->target) ? &flags->target : &settings->target));
    TRY(parse_flags(settings, argc, argv));
    TRY(pyroscope_check_labels(&settings->labels, settings->push_service));
    return check_access(settings);
}

struct error *settings_load(int argc, char **argv, struct settings **settings)
{
    struct settings *loaded = create_defaults(), *flags = create_defaults();
    struct error *error = load(loaded, flags, argc, argv);
    settings_destroy(flags);
    if (error)
        settings_destroy(loaded);
    else
        *settings = loaded;
    return error;
}

void settings_destroy(struct settings *settings)
{
    if (!settings)
        return;
    target_deinit(&settings->target);
    vector_deinit(&settings->symbols.debug_directories);
    vector_deinit(&settings->labels);
    arena_deinit(&settings->strings);
    free(settings->token);
    free(settings);
}

static bool same_text(const char *left, const char *right)
{
    return left && right ? text_equals(left, right) : left == right;
}

static bool same_ids(const struct id_list *left, const struct id_list *right)
{
    return left->count == right->count &&
           (!left->count || memcmp(left->items, right->items, left->count * sizeof(*left->items)) == 0);
}

static bool same_texts(const struct string_list *left, const struct string_list *right)
{
    bool same = left->count == right->count;
    for (size_t i = 0; same && i < left->count; i++)
        same = text_equals(left->items[i], right->items[i]);
    return same;
}

static bool same_target(const struct target *left, const struct target *right)
{
    return same_ids(&left->pids, &right->pids) && same_ids(&left->tids, &right->tids) &&
           same_ids(&left->cpus, &right->cpus) && same_texts(&left->names, &right->names) &&
           same_text(left->cgroup, right->cgroup) && same_text(left->unit, right->unit) &&
           same_text(left->container, right->container) && left->no_children == right->no_children &&
           left->cpu_wide == right->cpu_wide;
}

bool settings_sample_alike(const struct settings *left, const struct settings *right)
{
    return same_target(&left->target, &right->target) &&
           left->sampling.frequency == right->sampling.frequency &&
           left->kinds.look_frequency == right->kinds.look_frequency &&
           left->sampling.method == right->sampling.method &&
           left->sampling.capture == right->sampling.capture;
}

const char *settings_need_restart(const struct settings *left, const struct settings *right)
{
    if (!same_text(left->state_directory, right->state_directory))
        return "state-dir";
    if (!same_text(left->socket_path, right->socket_path))
        return "socket";
    if (!same_text(left->listen, right->listen))
        return "listen";
    if (!same_text(left->symbols.vmlinux, right->symbols.vmlinux))
        return "vmlinux";
    return same_texts(&left->symbols.debug_directories, &right->symbols.debug_directories) ? NULL
                                                                                           : "debug-dir";
}
