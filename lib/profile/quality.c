#include "lib/profile/quality.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/profile/diff_values.h"
#include "lib/profile/merge.h"
#include "lib/profile/quality_parts.h"

/* Less than this share, or than this many samples, changes no conclusion. */
#define NOTABLE_SHARE 0.1
#define NOTABLE_SAMPLES 5
/* A remark on one process or module is a caveat of the whole profile from this share of it. */
#define NOTABLE_SUBJECT_SHARE 0.25
/* Time that is merely unseen must also be beyond chance, and beyond what the ticks of an idle host leave. */
#define UNSEEN_DEVIATIONS 3
#define UNSEEN_CPUS 0.02
#define USUAL_FREQUENCY 99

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
    header.parts.count = 0;
    size_t kept = 0;
    vector_for_each (note, &header.notes)
        if (!is_about_kept_samples(note))
            header.notes.items[kept++] = *note;
    header.notes.count = kept;
    if (samples)
        profile_add_note(&header, QUALITY_LOST, NULL, cause, remedy, samples);
    profile_merge_header(record, &header);
}

bool quality_note_is_damage(const struct profile *profile, const struct quality_note *note)
{
    const char *cause = profile_string(profile, note->cause);
    return text_starts_with(cause, CAUSE_DAMAGED) || text_starts_with(cause, CAUSE_CUT_SHORT) ||
           text_starts_with(cause, CAUSE_UNREADABLE);
}

static bool is_audited(const struct quality_part *part)
{
    return part->audit.sampled || part->audit.missed;
}

/* A part's work, in samples. */
struct work {
    double all, missed, lost;
};

static struct work measure_work(const struct profile *profile, const struct quality_part *part)
{
    double lost = (double)part->counters[QUALITY_LOST] + (double)part->counters[QUALITY_THROTTLED];
    if (!is_audited(part))
        return (struct work){(double)part->counters[QUALITY_SAMPLES] + lost, lost, lost};
    double frequency = strtod(profile_attribute(profile, ATTRIBUTE_FREQUENCY), NULL);
    double period = (double)SECOND / (frequency > 0 ? frequency : USUAL_FREQUENCY);
    double missed = (double)part->audit.missed / period;
    return (struct work){(double)part->audit.sampled / period + missed, missed, fmin(lost, missed)};
}

static bool is_notable(double samples, double all)
{
    return samples >= NOTABLE_SAMPLES && samples >= NOTABLE_SHARE * all;
}

enum shortfall quality_shortfall(const struct profile *profile, const struct quality_part *part)
{
    struct work work = measure_work(profile, part);
    if (!is_notable(work.missed, work.all))
        return SHORTFALL_NONE;
    if (is_notable(work.lost, work.all) || work.lost >= fmax(work.missed / 2, NOTABLE_SAMPLES))
        return SHORTFALL_LOST;
    bool is_real = work.missed >= UNSEEN_DEVIATIONS * sqrt(work.all) &&
                   (double)part->audit.missed >= UNSEEN_CPUS * (double)(part->span.end - part->span.start);
    return is_real ? SHORTFALL_UNSEEN : SHORTFALL_NONE;
}

double quality_lost_share(const struct profile *profile, const struct quality_part *part)
{
    struct work work = measure_work(profile, part);
    return work.all > 0 ? work.lost / work.all : 0;
}

void profile_join_quality_parts(struct profile *profile)
{
    size_t count = 0;
    enum shortfall last_shortfall = SHORTFALL_NONE;
    vector_for_each (part, &profile->parts) {
        struct quality_part *last = count ? &profile->parts.items[count - 1] : NULL;
        enum shortfall shortfall = quality_shortfall(profile, part);
        if (last && last->span.end >= part->span.start && shortfall == last_shortfall)
            quality_part_add(last, part);
        else
            profile->parts.items[count++] = *part;
        last_shortfall = shortfall;
    }
    profile->parts.count = count;
}

/* A remark that counts samples and has no subject says where time went unseen. */
static bool explains_unseen_time(const struct quality_note *note)
{
    return note->counter == QUALITY_SAMPLES && !note->subject && note->count;
}

static bool explains_loss(const struct quality_note *note)
{
    return note->counter == QUALITY_LOST || note->counter == QUALITY_THROTTLED;
}

static bool explains_truncation(const struct quality_note *note)
{
    return note->counter == QUALITY_TRUNCATED;
}

/* Takes @fact, and adds the largest of the causes that @explains it. */
static void add_measured(struct caveats *caveats, enum caveat_kind kind, char *fact,
                         const struct profile *profile, bool (*explains)(const struct quality_note *))
{
    const struct quality_note *largest = NULL;
    vector_for_each (note, &profile->notes)
        if (explains(note) && (!largest || note->count > largest->count))
            largest = note;
    const char *subject = largest ? path_basename(profile_string(profile, largest->subject)) : "";
    char *summary = largest ? string_format("%s (%s%s%s)", fact, subject, *subject ? ": " : "",
                                            profile_string(profile, largest->cause))
                            : string_copy(fact);
    free(fact);
    vector_push(
        caveats,
        (struct caveat){kind, summary, string_copy(profile_string(profile, largest ? largest->remedy : 0))});
}

/* Never 0 or 100 unless it is exactly that. */
static double whole_percent(double share)
{
    return share > 0 && share < 1 ? fmin(fmax(round(100 * share), 1), 99) : 100 * share;
}

static bool add_shortfall(struct caveats *caveats, const struct profile *profile,
                          const struct quality_part *part)
{
    enum shortfall shortfall = quality_shortfall(profile, part);
    if (shortfall == SHORTFALL_NONE)
        return false;
    uint64_t missed = part->audit.missed < INT64_MAX ? part->audit.missed : INT64_MAX;
    char *fact = is_audited(part) ? string_format("coverage is %s%.0f%%: %s%s of CPU time %s",
                                                  part->audit.sampled ? "only " : "",
                                                  whole_percent(cpu_audit_coverage(part->audit)),
                                                  shortfall == SHORTFALL_LOST ? "the samples of " : "",
                                                  format_duration((int64_t)missed).text,
                                                  shortfall == SHORTFALL_LOST ? "were lost" : "was missed")
                                  : string_format("%.0f%% of the samples were lost%s",
                                                  whole_percent(quality_lost_share(profile, part)),
                                                  part->counters[QUALITY_THROTTLED] ? " or throttled" : "");
    add_measured(caveats, CAVEAT_SHORTFALL, fact, profile,
                 shortfall == SHORTFALL_LOST ? explains_loss : explains_unseen_time);
    return true;
}

/* An audit of some windows says nothing of the loss in those that have none. */
static void add_unaudited_loss(struct caveats *caveats, const struct profile *profile,
                               const struct quality_part *whole)
{
    struct quality_part sum = {.counters[QUALITY_SAMPLES] = whole->counters[QUALITY_SAMPLES]};
    vector_for_each (part, &profile->parts)
        if (!is_audited(part) && part->span.start >= whole->span.start &&
            part->span.start < whole->span.end) {
            sum.counters[QUALITY_LOST] += part->counters[QUALITY_LOST];
            sum.counters[QUALITY_THROTTLED] += part->counters[QUALITY_THROTTLED];
        }
    add_shortfall(caveats, profile, &sum);
}

static void add_truncation(struct caveats *caveats, const struct profile *profile,
                           const struct quality_part *part)
{
    double truncated = (double)part->counters[QUALITY_TRUNCATED];
    double all = fmax((double)part->counters[QUALITY_SAMPLES], truncated);
    /* One wait or one block can be all that there is to see. */
    const char *kind = profile_attribute(profile, ATTRIBUTE_KIND);
    bool few_matter = *kind && !text_equals(kind, "cpu");
    if (is_notable(truncated, all) || (few_matter && truncated > all / 2))
        add_measured(
            caveats, CAVEAT_TRUNCATION,
            string_format("%.0f%% of the stacks are truncated, so outer callers count for too little",
                          whole_percent(truncated / all)),
            profile, explains_truncation);
}

static bool is_notable_remark(const struct profile *profile, const struct quality_note *note)
{
    if (note->counter != QUALITY_SAMPLES || explains_unseen_time(note))
        return false;
    if (!note->subject) /* A cutoff is the user's own choice, and in the description already. */
        return !text_equals(profile_string(profile, note->cause),
                            profile_attribute(profile, ATTRIBUTE_CUTOFF));
    return quality_note_is_damage(profile, note) ||
           (note->count >= NOTABLE_SAMPLES &&
            (double)note->count >= NOTABLE_SUBJECT_SHARE * (double)profile->quality[QUALITY_SAMPLES]);
}

/* Many files may be damaged alike, and the first stands for them all. */
static void add_remarks(struct caveats *caveats, const struct profile *profile)
{
    SCOPED_FREE bool *said = memory_allocate(profile->strings.entries.count, sizeof(bool));
    vector_for_each (note, &profile->notes) {
        if (said[note->cause] || !is_notable_remark(profile, note))
            continue;
        said[note->cause] = true;
        char *summary = string_format("%s%s%s", profile_string(profile, note->subject),
                                      note->subject ? ": " : "", profile_string(profile, note->cause));
        vector_push(caveats, (struct caveat){CAVEAT_REMARK, summary,
                                             string_copy(profile_string(profile, note->remedy))});
    }
}

void caveats_init_for_part(struct caveats *caveats, const struct profile *profile,
                           const struct quality_part *part)
{
    *caveats = (struct caveats){0};
    /* A diff has those of each side as remarks. */
    if (!profile_is_diff(profile)) {
        if (!add_shortfall(caveats, profile, part))
            add_unaudited_loss(caveats, profile, part);
        add_truncation(caveats, profile, part);
    }
    add_remarks(caveats, profile);
}

void caveats_init(struct caveats *caveats, const struct profile *profile)
{
    struct quality_part whole = quality_of_profile(profile);
    caveats_init_for_part(caveats, profile, &whole);
}

void caveats_deinit(struct caveats *caveats)
{
    vector_for_each (caveat, caveats) {
        free(caveat->summary);
        free(caveat->remedy);
    }
    vector_deinit(caveats);
}
