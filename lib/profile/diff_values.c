#include "lib/profile/diff_values.h"

#include <math.h>

#include "lib/base/text.h"

void diff_add_value_types(struct profile *profile, const char *unit)
{
    profile_add_value_type(profile, "before", unit);
    profile_add_value_type(profile, "after", unit);
    profile->default_value = DIFF_AFTER;
}

bool profile_is_diff(const struct profile *profile)
{
    return profile->value_count == 2 && profile->default_value == DIFF_AFTER &&
           text_equals(profile_string(profile, profile->value_types[DIFF_BEFORE].name), "before") &&
           text_equals(profile_string(profile, profile->value_types[DIFF_AFTER].name), "after");
}

double diff_scale(const struct profile *diff)
{
    double scale = strtod(profile_attribute(diff, ATTRIBUTE_SCALE), NULL);
    return isnormal(scale) && scale > 0 ? scale : 1;
}

double diff_unscaled(const struct profile *diff, double amount)
{
    double counted = amount / diff_scale(diff);
    return fabs(counted - round(counted)) < 1e-11 * fabs(counted) ? round(counted) : counted;
}

double diff_change(double after, double before)
{
    return fabs(after - before) > 1e-11 * fabs(after) ? after - before : 0;
}
