#include "cli/io/omissions.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/profile/diff.h"
#include "lib/profile/quality.h"
#include "lib/profile/view_select.h"

static struct error *explain_no_samples(const struct profile *profile)
{
    const char *kind = profile_attribute(profile, ATTRIBUTE_KIND);
    if (text_equals(kind, "heap") && profile->rows.count)
        return error_remedy(error_create("none of the blocks that were seen counts as in use"),
                            "--value alloc_space shows the freed ones too.");
    const char *reason = "The target was idle, or did not run for long enough to be sampled.";
    if (profile->quality[QUALITY_LOST] || profile->quality[QUALITY_THROTTLED])
        reason = "The target ran, but its samples were lost.";
    else if (text_equals(kind, "heap"))
        reason = "Only blocks that are allocated during the recording are seen.";
    else if (text_equals(kind, "off-cpu"))
        reason = "The target never left its CPU, or only for less than --min-block.";
    else if (text_equals(kind, "event"))
        reason = "The event did not happen in the target. Interrupts and kernel threads need -a.";
    return error_remedy(error_create("the profile has no samples"), "%s", reason);
}

/* Returns NULL unless an empty profile may be so for want of samples, rather than of work. */
static struct error *explain_missing_samples(const struct profile *profile, const char *what)
{
    SCOPED(caveats_deinit) struct caveats caveats;
    caveats_init(&caveats, profile);
    if (!caveats.count || caveats.items[0].kind != CAVEAT_SHORTFALL)
        return NULL;
    struct error *warning = error_create("%s, but %s", what, caveats.items[0].summary);
    return *caveats.items[0].remedy ? error_remedy(warning, "%s", caveats.items[0].remedy) : warning;
}

/* The amount that @view draws, with both sides of a comparison. */
static double kept_total(const struct profile *profile, const struct view *view)
{
    SCOPED_FREE bool *kept = view_select_rows(view, profile);
    size_t value = (size_t)view_value(view, profile);
    bool is_diff = profile_is_diff(profile);
    double total = 0;
    for (size_t row = 0; row < profile->rows.count; row++) {
        const double *values = profile_row_values(profile, row);
        total += kept[row] ? values[value] + (is_diff ? values[DIFF_BEFORE] : 0) : 0;
    }
    return total;
}

/* A server's first process often only forks, and its workers have the samples. */
struct error *suggest_children(const struct profile *profile, const struct view *view)
{
    double shown = kept_total(profile, view);
    struct view family = *view;
    family.children = true;
    double total = view->descendants.count ? kept_total(profile, &family) : 0;
    if (total <= 2 * shown)
        return NULL;
    struct error *warning =
        shown > 0 ? error_create("that process's children have more samples than it has, and are left out")
                  : error_create("that process has no samples, but its children have");
    return error_remedy(warning, "Add --children to include them.");
}

/* Names only what the user asked for, and of that, what removed the last sample. */
static struct error *explain_filters(const struct profile *profile, const struct view *view)
{
    SCOPED_FREE char *filters = view_describe_filters(view);
    struct error *warning = error_create("no samples pass the filters: %s", filters);
    struct view wider = *view;
    wider.ignore.count = 0;
    if (kept_total(profile, &wider) > 0)
        return error_remedy(warning, "--ignore matches every stack that is left.");
    wider.focus.count = 0;
    if (kept_total(profile, &wider) > 0)
        return error_remedy(warning,
                            "No function's name matches --focus. Start it with (?i) to ignore case.");
    return error_remedy(warning, "To see what has samples, replace that filter with --by %s.",
                        view->filters.items[view->filters.count - 1].key);
}

struct error *explain_omissions(const struct profile *profile, const struct view *view, bool offers_children)
{
    double shown = kept_total(profile, view);
    struct error *hint = offers_children ? suggest_children(profile, view) : NULL;
    if (hint || shown > 0)
        return hint;
    bool any = kept_total(profile, &(struct view){.value = view->value, .idle = true}) > 0;
    TRY(explain_missing_samples(profile, any ? "no samples are left to show" : "the profile has no samples"));
    if (!any)
        return explain_no_samples(profile);
    if (view->filters.count ||
        kept_total(profile, &(struct view){.value = view->value, .idle = view->idle}) > 0)
        return explain_filters(profile, view);
    return error_remedy(error_create("no samples are left: the CPUs were idle"),
                        "Add --idle to see the idle samples.");
}
