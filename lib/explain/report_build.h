/* Compares two profiles, and fills in a report. */
#pragma once

#include "lib/explain/report.h"

/* @report is zeroed, and borrows nothing afterwards. */
struct error *report_build(struct report *report, const struct comparison *comparison);
