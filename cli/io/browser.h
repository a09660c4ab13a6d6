#pragma once

#include "lib/base/error.h"

/* Shows a file with $BROWSER or xdg-open, without waiting for the browser to close. */
struct error *browser_open(const char *path);
