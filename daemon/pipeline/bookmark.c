#include "daemon/pipeline/bookmark.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/scope.h"

/* Spread over more than this, a loss says less than a gap in history does. */
#define LONGEST_DOWNTIME (900 * SECOND)

/* The socket may be in /tmp, where anyone could have made the file. */
static int open_own_file(const char *path, int flags)
{
    SCOPED_FD int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    bool is_own = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                  status.st_uid == geteuid() && status.st_nlink == 1;
    return is_own ? take_fd(&fd) : -1;
}

struct bookmark bookmark_read(const char *path)
{
    SCOPED_FD int fd = open_own_file(path, O_RDONLY);
    struct bookmark bookmark;
    return fd >= 0 && file_read_at(fd, &bookmark, sizeof(bookmark), 0) ? bookmark : (struct bookmark){0};
}

void bookmark_write(const char *path, struct bookmark bookmark)
{
    SCOPED_FD int fd = open_own_file(path, O_WRONLY | O_CREAT);
    if (fd >= 0)
        file_write_all(fd, &bookmark, sizeof(bookmark));
}

void bookmark_book_downtime(struct bookmark last, struct bookmark now, int64_t saved_until, struct span *span,
                            struct profile *first)
{
    int64_t from = saved_until > last.time ? saved_until : last.time;
    if (!now.meter.identity || now.meter.identity != last.meter.identity || from >= span->start ||
        span->start - last.time > LONGEST_DOWNTIME || now.meter.total < last.meter.total)
        return;
    /* A crash can fall between saving a window and moving the bookmark. */
    double used = (double)(now.meter.total - last.meter.total) * (double)(span->end - from) /
                  (double)(span->end - last.time);
    double missed = fmax(used - (double)first->audit.sampled, 0);
    double frequency = strtod(profile_attribute(first, ATTRIBUTE_FREQUENCY), NULL);
    uint64_t samples = (uint64_t)round(missed * frequency / SECOND);
    span->start = from;
    first->audit.missed += (uint64_t)missed;
    first->quality[QUALITY_LOST] += samples;
    if (samples)
        profile_add_note(first, QUALITY_LOST, NULL, "smolderd crashed or was killed",
                         "Its log may say why: journalctl -u smolder", samples);
}
