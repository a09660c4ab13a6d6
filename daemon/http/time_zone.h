/* The host's time zone as data, so that a client can show times as the daemon reads and writes them. */
#pragma once

#include "lib/base/json.h"

/* Writes the periods of one name and offset, oldest first, from over a year before @now to a day after. */
void time_zone_write_json(int64_t now, struct json *json, const char *key);
