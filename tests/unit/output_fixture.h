/* Small profiles written as text, and their outputs as strings. */
#pragma once

#include "lib/export/export.h"

/* Has the values "samples" and "cpu". */
void fixture_profile_init(struct profile *profile);

/* @labels is "key=value,key=value". @stack is "a;b_[k]", where "a@lib" is in the module lib. */
void fixture_add(struct profile *profile, const char *labels, const char *stack, double samples);

/* @options are VIEW and drawing options, like URL parameters: "by=cpu&idle". The caller frees the result. */
char *fixture_export(const struct profile *profile, const char *format, const char *options);
