#include "lib/profile/diff_values.h"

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
