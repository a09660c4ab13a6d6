#include "cli/io/progress.h"

#include <sys/ioctl.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define REFRESH_INTERVAL (200 * MILLISECOND)
#define ERASE_TO_END "\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define MOVE_TO_COLUMN "\033[%dG"

enum {
    USUAL_COLUMNS = 80
};

/* Beside a command the text goes to the right edge, and the cursor back to where the command left it. */
static void draw(struct progress *progress, const char *text)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    if (!progress->shares_terminal) {
        fprintf(stderr, "%s" ERASE_TO_END "\r", text);
        return;
    }
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    if (progress->width < (int)strlen(text))
        progress->width = (int)strlen(text);
    if (progress->width < columns)
        fprintf(stderr, SAVE_CURSOR MOVE_TO_COLUMN "%*s" RESTORE_CURSOR, columns - progress->width,
                progress->width, text);
}

void progress_start(struct progress *progress, const char *target, int64_t duration, bool shares_terminal)
{
    *progress = (struct progress){.duration = duration, .shares_terminal = shares_terminal};
    if (!isatty(STDERR_FILENO))
        return;
    SCOPED_FREE char *printable = text_printable(target, strlen(target));
    fprintf(stderr, "Recording %s. Press Ctrl-C to stop.\n", printable);
    const char *terminal = getenv("TERM");
    progress->visible = !(terminal && text_equals(terminal, "dumb"));
}

void progress_update(struct progress *progress, int64_t elapsed, const struct profile *profile)
{
    if (!progress->visible || elapsed - progress->shown_at < REFRESH_INTERVAL)
        return;
    progress->shown_at = elapsed;
    SCOPED_FREE char *end =
        progress->duration ? string_format(" of %s", format_duration(progress->duration).text) : NULL;
    SCOPED_FREE char *losses =
        profile->quality[QUALITY_LOST]
            ? string_format(", %s lost", format_count(profile->quality[QUALITY_LOST]).text)
            : NULL;
    SCOPED_FREE char *text =
        string_format("%s%s: %s samples%s", format_duration(elapsed).text, end ? end : "",
                      format_count(profile->quality[QUALITY_SAMPLES]).text, losses ? losses : "");
    draw(progress, text);
}

void progress_finish(struct progress *progress)
{
    if (progress->visible && progress->shown_at)
        draw(progress, "");
    progress->visible = false;
}
