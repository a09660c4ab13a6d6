#include "lib/profile/quality.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/profile/merge.h"

void cpu_audit_add(struct cpu_audit *sum, struct cpu_audit more)
{
    sum->sampled += more.sampled;
    sum->missed += more.missed;
}

double cpu_audit_coverage(struct cpu_audit audit)
{
    double used = (double)audit.sampled + (double)audit.missed;
    return used > 0 ? (double)audit.sampled / used : NAN;
}

static bool is_about_kept_samples(const struct quality_note *note)
{
    return note->counter == QUALITY_TRUNCATED || note->counter == QUALITY_NAMELESS;
}

/* Samples of idle CPUs are no loss, and only the audit leaves them out. */
static uint64_t busy_samples(const struct profile *window)
{
    double frequency = strtod(profile_attribute(window, ATTRIBUTE_FREQUENCY), NULL);
    return frequency > 0 && window->audit.sampled
               ? (uint64_t)round((double)window->audit.sampled * frequency / SECOND)
               : window->quality[QUALITY_SAMPLES];
}

void profile_write_off(struct profile *record, const struct profile *window, const char *cause,
                       const char *remedy)
{
    SCOPED(profile_deinit) struct profile header;
    profile_init(&header);
    profile_merge_header(&header, window);
    uint64_t samples = busy_samples(window);
    header.quality[QUALITY_LOST] += samples;
    header.quality[QUALITY_SAMPLES] = header.quality[QUALITY_TRUNCATED] = header.quality[QUALITY_NAMELESS] =
        0;
    header.audit = (struct cpu_audit){.missed = window->audit.sampled + window->audit.missed};
    size_t kept = 0;
    vector_for_each (note, &header.notes)
        if (!is_about_kept_samples(note))
            header.notes.items[kept++] = *note;
    header.notes.count = kept;
    if (samples)
        profile_add_note(&header, QUALITY_LOST, NULL, cause, remedy, samples);
    profile_merge_header(record, &header);
}
