#include "lib/explain/difference.h"

#include "lib/base/scope.h"
#include "lib/base/time_range.h"
#include "lib/profile/diff.h"

static char *describe_side(const struct report *report, enum side side)
{
    if (report->name[side])
        return string_copy(report->name[side]);
    return string_format("%s (%s)", format_time(report->extent[side].start).text,
                         format_duration(report->extent[side].end - report->extent[side].start).text);
}

struct error *difference_init(struct profile *diff, const struct profile *sides, const struct view *view,
                              const struct report *report)
{
    SCOPED(view_result_deinit) struct view_result before = {0};
    SCOPED(view_result_deinit) struct view_result after = {0};
    struct view period = *view;
    if (!report->name[AFTER])
        period.range = report->extent[AFTER];
    struct error *error = view_display(view, &sides[BEFORE], &before);
    if (!error)
        error = view_display(&period, &sides[AFTER], &after);
    if (error) {
        profile_init(diff);
        return error;
    }
    /* In history, a process that only one side has is the news. Two files may be two builds. */
    bool of_files = report->name[AFTER] != NULL;
    struct diff_options options = {
        .normalize = !report->timed, .join_labels = of_files, .join_outermost = of_files};
    diff_init(diff, &before.profile, &after.profile, options);

    double before_total = profile_total(diff, DIFF_BEFORE), after_total = profile_total(diff, DIFF_AFTER);
    if (report->timed && before_total > 0 && report->total[AFTER] > 0)
        diff_scale_before(diff, after_total * report->total[BEFORE] / report->total[AFTER] / before_total);
    SCOPED_FREE char *from = describe_side(report, BEFORE);
    SCOPED_FREE char *to = describe_side(report, AFTER);
    SCOPED_FREE char *target = string_format("from %s to %s", from, to);
    profile_set_attribute(diff, ATTRIBUTE_TARGET, target);
    return NULL;
}
