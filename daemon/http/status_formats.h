/* Each is in a file status_FORMAT.c. */
#pragma once

#include "daemon/http/status.h"

void status_write_json(const struct status *status, struct sink *sink);
void status_write_text(const struct status *status, struct sink *sink);
void status_write_metrics(const struct status *status, struct sink *sink);
