#include "render/flame.h"

#include <math.h>

#include "lib/base/scope.h"
#include "lib/profile/diff.h"

#define DEFAULT_MINIMUM_PIXELS 0.1

/* Frames too narrow to draw that a search still sees. Each adds some 20 bytes and its name. */
enum {
    SEARCHABLE_NARROW_FRAMES = 10000
};

/* Fills in the changes, and returns a copy of the profile's values in which only vanished stacks have any. */
static double *compare_values(struct flame *flame)
{
    const struct profile *profile = flame->profile;
    size_t count = profile->stacks.nodes.count;
    SCOPED_FREE double *after = profile_self_values(profile, DIFF_AFTER);
    flame->self_before = profile_self_values(profile, DIFF_BEFORE);
    for (size_t stack = 0; stack < count; stack++)
        flame->largest_change = fmax(flame->largest_change, fabs(after[stack] - flame->self_before[stack]));
    flame->total_before = memory_copy(flame->self_before, count * sizeof(double));
    stack_trie_accumulate(&profile->stacks, flame->total_before);
    stack_trie_accumulate(&profile->stacks, after);

    double *vanished = memory_allocate(profile->values.count, sizeof(double));
    for (size_t row = 0; row < profile->rows.count; row++)
        if (after[profile->rows.items[row].stack] == 0)
            vanished[row * profile->value_count + DIFF_BEFORE] =
                profile_row_values(profile, row)[DIFF_BEFORE];
    return vanished;
}

static void append_vanished(struct flame *flame, const struct profile *vanished)
{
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

    struct profile vanished = *flame->profile;
    SCOPED_FREE double *vanished_values = profile_is_diff(profile) ? compare_values(flame) : NULL;
    if (vanished_values) {
        vanished.values.items = vanished_values;
        vanished.default_value = DIFF_BEFORE;
        flame->extent += profile_total(&vanished, DIFF_BEFORE);
    }
    /* Rounding must not hide a frame that is exactly as wide as the minimum. */
    flame->minimum = flame->extent * minimum_share(&drawing->minimum_width, pixels) * (1 - 1e-12);

    struct layout_request request = {drawing->flamechart ? LAYOUT_BY_TIME : LAYOUT_BY_NAME, flame->minimum,
                                     SEARCHABLE_NARROW_FRAMES};
    layout_init(&flame->layout, flame->profile, request);
    flame->layout.boxes.items[0].total = flame->base;
    flame->first_vanished = flame->layout.boxes.count;
    if (vanished_values)
        append_vanished(flame, &vanished);
    vector_for_each (box, &flame->layout.boxes)
        if (flame_draws(flame, box) && box->depth > flame->depth)
            flame->depth = box->depth;
}

void flame_deinit(struct flame *flame)
{
    layout_deinit(&flame->layout);
    reversed_profile_deinit(&flame->reversed);
    free(flame->self_before);
    free(flame->total_before);
}
