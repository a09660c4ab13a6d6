/* The differential profile that goes with a report. */
#pragma once

#include "lib/explain/report.h"

/*
 * Initializes @diff, even if it fails. For a timed report the baseline is scaled to the period's
 * length and not to its total, so that growth shows as growth. Otherwise shares are compared.
 */
struct error *difference_init(struct profile *diff, const struct profile *sides, const struct view *view,
                              const struct report *report);
