#include "lib/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/scope.h"
#include "lib/base/text.h"

#define FORMAT_ARGUMENTS(format)                       \
    ({                                                 \
        va_list arguments_;                            \
        char *text_;                                   \
        va_start(arguments_, format);                  \
        if (vasprintf(&text_, format, arguments_) < 0) \
            text_ = string_copy(format);               \
        va_end(arguments_);                            \
        text_;                                         \
    })

static struct error *error_adopt(char *message)
{
    struct error *error = memory_allocate(1, sizeof(*error));
    error->message = message;
    return error;
}

struct error *error_create(const char *format, ...)
{
    return error_adopt(FORMAT_ARGUMENTS(format));
}

struct error *error_usage(const char *format, ...)
{
    struct error *error = error_adopt(FORMAT_ARGUMENTS(format));
    error->usage = true;
    return error;
}

static const char *usual_remedy(int code)
{
    switch (code) {
    case ENOSPC:
    case EDQUOT:
        return "Free some space there, or choose a path on another disk.";
    case EFBIG:
        return "Raise the file size limit (ulimit -f).";
    case EMFILE:
        return "Raise the limit on open files (ulimit -n, or LimitNOFILE= in a unit).";
    case ENOENT:
    case ENOTDIR:
        return "Check the path, and that its folder exists.";
    case EISDIR:
        return "Name a file, not a folder.";
    case EACCES:
    case EROFS:
        return "Check its permissions, or choose another path.";
    default:
        return NULL;
    }
}

struct error *error_from_errno(int code, const char *format, ...)
{
    SCOPED_FREE char *action = FORMAT_ARGUMENTS(format);
    char buffer[128];
    struct error *error = error_create("%s: %s", action, strerror_r(code, buffer, sizeof(buffer)));
    const char *remedy = usual_remedy(code);
    error->code = code;
    error->remedy = remedy ? string_copy(remedy) : NULL;
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    char *remedy = FORMAT_ARGUMENTS(format);
    free(error->remedy);
    error->remedy = remedy;
    return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    SCOPED_FREE char *context = FORMAT_ARGUMENTS(format);
    SCOPED_FREE char *message = error->message;
    error->message = string_format("%s: %s", context, message);
    return error;
}

void error_print(const struct error *error, const char *program, FILE *stream)
{
    SCOPED_FREE char *message = text_printable(error->message, strlen(error->message));
    fprintf(stream, "%s: %s\n", program, message);
    for (const char *line = error->remedy; line && *line;) {
        size_t length = strcspn(line, "\n");
        SCOPED_FREE char *printable = text_printable(line, length);
        fprintf(stream, "  %s\n", printable);
        line += length + (line[length] == '\n');
    }
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}
