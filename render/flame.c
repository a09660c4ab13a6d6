#include "render/flame.h"

#include <math.h>

#include "lib/base/scope.h"
#include "lib/profile/diff.h"
#include "lib/profile/functions.h"

#define DEFAULT_MINIMUM_PIXELS 0.1

/* Reversed, a box is all the self time of its innermost function that came by way of its callers. */
static double *own_values(const struct flame *flame, const struct profile *profile, size_t value)
{
    return (flame->profile == &flame->reversed ? profile_total_values : profile_self_costs)(profile, value);
}

static double largest_function_change(const struct profile *profile)
{
    SCOPED_FREE struct function_cost *before = profile_function_costs(profile, DIFF_BEFORE);
    SCOPED_FREE struct function_cost *after = profile_function_costs(profile, DIFF_AFTER);
    double largest = 0;
    for (frame_id id = 1; id < profile->frames.count; id++)
        largest = fmax(largest, fabs(after[id].self - before[id].self));
    return largest;
}

static void compare_values(struct flame *flame, const struct profile *original)
{
    const struct profile *profile = flame->profile;
    flame->total_before = profile_total_values(profile, DIFF_BEFORE);
    flame->change = own_values(flame, profile, DIFF_AFTER);
    SCOPED_FREE double *before = own_values(flame, profile, DIFF_BEFORE);
    for (size_t stack = 0; stack < profile->stacks.nodes.count; stack++) {
        flame->change[stack] = stack ? diff_change(flame->change[stack], before[stack]) : 0;
        flame->largest_change = fmax(flame->largest_change, fabs(flame->change[stack]));
    }
    if (profile != original)
        flame->largest_change = largest_function_change(original);
}

/* Returns a copy of the profile's values in which only vanished stacks have any. */
static double *vanished_values(const struct flame *flame)
{
    const struct profile *profile = flame->profile;
    SCOPED_FREE double *self = profile_self_values(profile, DIFF_AFTER);
    const double *remaining = profile == &flame->reversed ? self : flame->totals;
    double *vanished = memory_allocate(profile->values.count, sizeof(double));
    for (size_t row = 0; row < profile->rows.count; row++)
        if (remaining[profile->rows.items[row].stack] == 0)
            vanished[row * profile->value_count + DIFF_BEFORE] =
                profile_row_values(profile, row)[DIFF_BEFORE];
    return vanished;
}

static void append_vanished(struct flame *flame, const struct profile *vanished)
{
    flame->vanished_change = own_values(flame, vanished, DIFF_BEFORE);
    for (size_t stack = 0; stack < vanished->stacks.nodes.count; stack++)
        flame->vanished_change[stack] *= stack ? -1 : 0;
    SCOPED(layout_deinit) struct layout layout;
    layout_init(&layout, vanished, (struct layout_request){.minimum = flame->minimum});
    vector_for_each (box, &layout.boxes) {
        box->start += flame->extent - layout.total;
        vector_push(&flame->layout.boxes, *box);
    }
}

static double minimum_share(const struct minimum_width *width, double pixels)
{
    if (width->percent)
        return width->amount / 100;
    return (width->given ? width->amount : DEFAULT_MINIMUM_PIXELS) / pixels;
}

void flame_init(struct flame *flame, const struct profile *profile, const struct drawing *drawing,
                double pixels)
{
    *flame = (struct flame){.profile = profile};
    if (drawing->reverse) {
        reversed_profile_init(&flame->reversed, profile);
        flame->profile = &flame->reversed;
    }
    flame->extent = flame->base = fmax(profile_total(profile, profile->default_value), drawing->total);

    flame->totals = profile_total_values(flame->profile, profile->default_value);

    struct profile vanished = *flame->profile;
    SCOPED_FREE double *gone = profile_is_diff(profile) ? vanished_values(flame) : NULL;
    if (gone) {
        compare_values(flame, profile);
        vanished.values.items = gone;
        vanished.default_value = DIFF_BEFORE;
        flame->extent += profile_total(&vanished, DIFF_BEFORE);
    }
    /* Rounding must not hide a frame that is exactly as wide as the minimum. */
    flame->minimum = flame->extent * minimum_share(&drawing->minimum_width, pixels) * (1 - 1e-12);

    struct layout_request request = {drawing->flamechart ? LAYOUT_BY_TIME : LAYOUT_BY_NAME, flame->minimum,
                                     flame->totals};
    layout_init(&flame->layout, flame->profile, request);
    flame->layout.boxes.items[0].total = flame->base;
    flame->first_vanished = flame->layout.boxes.count;
    if (gone)
        append_vanished(flame, &vanished);
    vector_for_each (box, &flame->layout.boxes)
        if (box->depth > flame->depth)
            flame->depth = box->depth;
}

void flame_deinit(struct flame *flame)
{
    layout_deinit(&flame->layout);
    reversed_profile_deinit(&flame->reversed);
    free(flame->totals);
    free(flame->total_before);
    free(flame->change);
    free(flame->vanished_change);
}
