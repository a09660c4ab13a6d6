#include "cli/progress.h"

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define REFRESH_INTERVAL (200 * MILLISECOND)
#define ERASE_TO_END "\033[K"

void progress_start(struct progress *progress, const char *target, int64_t duration)
{
    *progress = (struct progress){.duration = duration};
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
    /* The cursor goes back to the start of the line, so that a command's own output overwrites it. */
    fprintf(stderr, "%s%s: %s samples, %s lost" ERASE_TO_END "\r", format_duration(elapsed).text,
            end ? end : "", format_count(profile->quality[QUALITY_SAMPLES]).text,
            format_count(profile->quality[QUALITY_LOST]).text);
}

void progress_finish(struct progress *progress)
{
    if (progress->visible && progress->shown_at)
        fputs(ERASE_TO_END, stderr);
    progress->visible = false;
}
