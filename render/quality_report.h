/* Says how far a profile can be trusted: what was lost, cut short or left nameless, and the remedy. */
#pragma once

#include "lib/base/json.h"
#include "lib/profile/profile.h"

#define CAVEAT_LEAD "Caveat: "

/* The summary line, then the main notes. */
void quality_report_write(const struct profile *profile, struct sink *sink);

/* A line for each caveat. */
void quality_report_write_caveats(const struct profile *profile, struct sink *sink);

/* "990 samples, 10 lost (1.0%), 0 throttled, 0 truncated, 0 nameless", and the coverage if it falls short. */
void quality_report_write_summary(const struct profile *profile, struct sink *sink);

/* The member "quality", with every counter, caveat and note. */
void quality_report_write_json(const struct profile *profile, struct json *json);

/* False for imported profiles that carry no counters: their zeroes would be a false claim. */
bool quality_is_known(const struct profile *profile);

/* The report without its summary. */
void quality_report_write_notes(const struct profile *profile, struct sink *sink);
