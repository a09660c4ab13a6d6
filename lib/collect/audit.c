#include "lib/collect/audit.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/collect/shortfall.h"

#define NOTABLE_SHARE 0.1
#define NOTABLE_PERIODS 10
#define TREND_PERIODS 500

/* The scheduler overrules the events' clocks only when it is far beyond chance and the cost of switching. */
#define SILENT_SHARE 0.75
#define SILENT_TIME (300 * MILLISECOND)

#define UNEXPLAINED_REMEDY \
    "A hypervisor that holds CPUs back, or code that runs with interrupts off, can do that."

/* One stretch of time as it is worked out, in nanoseconds. */
struct ledger {
    double kept;
    double unbooked;  /* Missing, and perhaps the target's. */
    double shortfall; /* By the scheduler's count. */
    double booked;
    double target_share; /* Of the samples that arrived. */
};

double audit_gap(const struct audit *audit, const struct perf_totals *events)
{
    const struct perf_totals *last = &audit->last.events;
    return audit->balance + (double)(int64_t)(events->running - last->running) -
           (double)(events->sampled - last->sampled);
}

/* Each event is somewhere in a period, and what that hides comes back later. */
static double take_gap(struct audit *audit, const struct audit_evidence *now)
{
    double rounding = (double)((now->threads + 1) * now->cpus * now->period);
    if (!audit->last.period)
        audit->balance = -(double)((now->threads ? 1 : now->cpus) * now->period);
    double gap = audit_gap(audit, &now->events);
    audit->balance = fmax(fmin(gap, 0), -rounding);
    return fmax(gap, 0);
}

/* The most that the target can have missed, of @gap, beside what is booked. */
static double target_part(const struct ledger *ledger, enum meter_precision precision, double gap)
{
    double by_meter = fmax(ledger->shortfall - ledger->booked, 0), by_share = gap * ledger->target_share;
    switch (precision) {
    case METER_UNKNOWN:
        return by_share;
    case METER_AT_LEAST:
        return fmin(gap, fmax(by_meter, by_share));
    case METER_AT_MOST:
        return fmin(by_meter, by_share);
    default:
        return fmin(gap, by_meter);
    }
}

static double book(struct ledger *ledger, double most)
{
    double amount = fmin(ledger->unbooked, most);
    ledger->unbooked -= amount;
    ledger->booked += amount;
    return amount;
}

static uint64_t in_samples(const struct audit *audit, double time)
{
    return (uint64_t)round(time / (double)audit->period);
}

static void follow_trend(const struct audit *audit, struct audit_trend *trend, double missed, double used)
{
    double older = fmin(fmax(TREND_PERIODS * (double)audit->period - used, 0), trend->used);
    trend->missed = (older > 0 ? trend->missed * older / trend->used : 0) + missed;
    trend->used = older + used;
    trend->in_window += missed;
}

static void book_known_losses(const struct audit *audit, const struct audit_evidence *now,
                              struct ledger *ledger, struct profile *profile)
{
    const struct perf_totals *events = &now->events, *last = &audit->last.events;
    double throttled = (double)((events->throttled - last->throttled) * now->period);
    /* Before Linux 6.0, a ring's losses are not known until it takes its next record. */
    double overflowed =
        events->overflows > last->overflows ? INFINITY : (double)((events->lost - last->lost) * now->period);
    shortfall_note_throttling(profile, in_samples(audit, book(ledger, throttled)));
    double skipped = (double)((events->skipped - last->skipped) * now->period);
    shortfall_note_skipping(profile, in_samples(audit, book(ledger, skipped)));
    shortfall_note_full_ring(profile, NULL, in_samples(audit, book(ledger, overflowed)));
}

/* Where the events saw nothing, their clocks stood still too. */
static double find_unwatched_time(const struct audit *audit, const struct audit_evidence *now,
                                  const struct ledger *ledger, bool *is_explained)
{
    double rest = fmax(ledger->shortfall - ledger->booked, 0);
    *is_explained = now->had_escapes || now->events.gaps > audit->last.events.gaps;
    if (*is_explained)
        return now->meter.precision == METER_UNKNOWN || now->meter.precision == METER_AT_MOST ? 0 : rest;
    bool is_silent = rest > SILENT_SHARE * (double)now->meter.used &&
                     rest > fmax(SILENT_TIME, NOTABLE_PERIODS * (double)now->period);
    /* Events on whole CPUs count idling too, so even a count by ticks cannot be far above their clocks. */
    double ran = (double)(int64_t)(now->events.running - audit->last.events.running);
    bool have_stopped = now->watches_all && ran < (1 - SILENT_SHARE) * (double)now->meter.used;
    return is_silent && (now->meter.precision == METER_EXACT || have_stopped) ? rest : 0;
}

void audit_settle(struct audit *audit, const struct audit_evidence *now, struct profile *profile)
{
    const struct audit_evidence *last = &audit->last;
    double gap = take_gap(audit, now), seen = (double)(now->events.sampled - last->events.sampled);
    struct ledger ledger = {.kept = (double)(now->kept - last->kept), .unbooked = gap};
    ledger.shortfall = (double)now->meter.used - ledger.kept;
    ledger.target_share = !now->is_shared ? 1 : seen > 0 ? fmin(ledger.kept / seen, 1) : 0;
    /* Where threads come and go, the meter can miss some that the target's own events do not. */
    uint64_t exits = now->events.exits - last->events.exits;
    if (now->is_shared || (!exits && now->meter.precision >= METER_CLOSE))
        ledger.unbooked = target_part(&ledger, now->meter.precision, gap);
    book_known_losses(audit, now, &ledger, profile);

    /* A thread is first sampled after a whole period on one CPU. */
    size_t threads = now->threads ? now->threads + exits : 0;
    double brief = book(&ledger, now->sees_kernel ? (double)(threads * now->cpus * now->period) : INFINITY);

    /* Within what chance gives, the scheduler's count is no reason to charge the target with others' loss. */
    double rest =
        target_part(&ledger, now->meter.precision, now->is_shared ? gap - ledger.booked : ledger.unbooked);
    bool is_chance = rest < 3 * sqrt((double)now->meter.used * (double)now->period);
    double unexplained = book(&ledger, is_chance ? fmin(rest, gap * ledger.target_share) : rest);

    bool is_explained;
    double unwatched = find_unwatched_time(audit, now, &ledger, &is_explained);
    ledger.booked += unwatched;
    if (is_explained)
        shortfall_note_unwatched(profile, in_samples(audit, unwatched));
    else
        unexplained += unwatched;

    follow_trend(audit, &audit->brief, brief, ledger.kept + ledger.booked);
    follow_trend(audit, &audit->unexplained, unexplained, ledger.kept + ledger.booked);
    profile->audit.missed += (uint64_t)ledger.booked;
    audit->last = *now;
}

static void note_trend(const struct audit *audit, struct audit_trend *trend, struct profile *profile,
                       const char *cause, const char *remedy)
{
    uint64_t samples = in_samples(audit, trend->in_window);
    trend->in_window = 0;
    if (samples && trend->missed > NOTABLE_SHARE * trend->used &&
        in_samples(audit, trend->missed) >= NOTABLE_PERIODS)
        profile_add_note(profile, QUALITY_SAMPLES, NULL, cause, remedy, samples);
}

void audit_close_window(struct audit *audit, struct profile *profile)
{
    note_trend(audit, &audit->brief, profile,
               audit->last.sees_kernel
                   ? "CPU time went unsampled in threads or processes that ran too briefly"
                   : "CPU time went unsampled in the kernel, or in threads or processes that ran too briefly",
               "Raise the rate with -F, or see even the first ones with sudo and --cpu-wide.");
    note_trend(audit, &audit->unexplained, profile, "CPU time went unsampled, and the cause is not known",
               audit->last.is_by_bpf ? UNEXPLAINED_REMEDY
                   " So can other BPF work, during which the kernel skips BPF capture. Try --capture perf."
                                     : UNEXPLAINED_REMEDY);
}
