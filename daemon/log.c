#include "daemon/log.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "lib/base/file.h"
#include "lib/base/scope.h"
#include "lib/base/sink.h"
#include "lib/base/text.h"

static bool writes_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    SCOPED_FREE char *ours = string_format("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equals(stream, ours);
}

/* One write, so that the lines of two threads never mix. */
static void write_entry(const char *priority, const char *lead, const char *message, const char *remedy)
{
    bool journal = writes_to_journal();
    SCOPED(sink_deinit) struct sink entry;
    sink_init_memory(&entry);
    sink_string(&entry, journal ? priority : lead);
    sink_printable(&entry, message);
    for (const char *line = remedy; line && *line;) {
        size_t length = strcspn(line, "\n");
        SCOPED_FREE char *printable = text_printable(line, length);
        sink_printf(&entry, "\n%s  %s", journal ? priority : "", printable);
        line += length + (line[length] == '\n');
    }
    sink_byte(&entry, '\n');
    file_write_all(STDERR_FILENO, entry.bytes, entry.length);
}

void log_info(const char *format, ...)
{
    va_list arguments;
    char *message;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    write_entry(SD_INFO, "smolderd: ", message, NULL);
    free(message);
}

void log_warning(struct error *warning)
{
    if (warning)
        write_entry(SD_WARNING, "smolderd: warning: ", warning->message, warning->remedy);
    error_destroy(warning);
}

void log_error(struct error *error)
{
    if (error)
        write_entry(SD_ERR, "smolderd: ", error->message, error->remedy);
    error_destroy(error);
}
