#include "lib/explain/report.h"

const char *report_keep(struct report *report, const char *text)
{
    return *text ? arena_copy(&report->arena, text, strlen(text)) : "";
}

struct report_note report_keep_note(struct report *report, const struct profile *profile,
                                    const struct quality_note *note)
{
    return (struct report_note){report_keep(report, profile_string(profile, note->cause)),
                                report_keep(report, profile_string(profile, note->remedy))};
}

const char *cause_kind_name(enum cause_kind kind)
{
    static const char *const names[] = {"cpu", "wait", "throttled", "contention", "memory", "stall"};
    return names[kind];
}

void report_deinit(struct report *report)
{
    vector_deinit(&report->findings);
    vector_deinit(&report->causes);
    vector_deinit(&report->hot);
    vector_deinit(&report->softirqs);
    vector_deinit(&report->notes);
    vector_deinit(&report->uncounted);
    for (int side = BEFORE; side < SIDES; side++)
        vector_deinit(&report->quality[side].caveats);
    arena_deinit(&report->arena);
}
