/* cmocka, with the headers that it needs first, and assertions for struct error. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Both consume @error. */
void assert_succeeds(struct error *error);
void assert_fails_with(struct error *error, const char *part_of_message);

void assert_contains(const char *text, const char *part);
