#include "tests/unit/check.h"

#include <string.h>

void assert_succeeds(struct error *error)
{
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

void assert_fails_with(struct error *error, const char *part_of_message)
{
    assert_contains(error ? error->message : "(no error)", part_of_message);
    error_destroy(error);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}
