#include "render/drawing.h"

#include <ctype.h>
#include <strings.h>

#include "lib/base/text.h"
#include "render/palette.h"

#define DRAWING_SPEC(name, value_name, set, field, help) \
    {name, 0, value_name, help, set, offsetof(struct drawing, field)},

const struct option_spec drawing_option_specs[] = {DRAWING_OPTIONS(DRAWING_SPEC){0}};

static struct error *parse_number(const char *text, const char *suffix, double minimum, double maximum,
                                  double *number)
{
    char *end;
    *number = strtod(text, &end);
    if (end != text && text_equals(end, suffix) && *number >= minimum && *number <= maximum)
        return NULL;
    return error_usage("'%s' is not a number from %.15g to %.15g", text, minimum, maximum);
}

struct error *drawing_set_width(void *field, const char *value)
{
    return parse_number(value, "", 21, 1e7, field);
}

struct error *drawing_set_size(void *field, const char *value)
{
    return parse_number(value, "", 0.01, 1e4, field);
}

struct error *drawing_set_amount(void *field, const char *value)
{
    return parse_number(value, "", 1e-30, 1e30, field);
}

struct error *drawing_set_minimum_width(void *field, const char *value)
{
    struct minimum_width *minimum = field;
    minimum->given = true;
    minimum->percent = text_ends_with(value, "%");
    return parse_number(value, minimum->percent ? "%" : "", 0, minimum->percent ? 100 : 1e7,
                        &minimum->amount);
}

struct error *drawing_set_encoding(void *field, const char *value)
{
    bool valid = isalpha((unsigned char)*value);
    for (const char *at = value; *at; at++)
        valid &= isalnum((unsigned char)*at) || strchr("._-", *at);
    if (!valid || strncasecmp(value, "UTF-16", 6) == 0 || strncasecmp(value, "UTF-32", 6) == 0)
        return error_remedy(error_usage("cannot write SVG as '%s'", value),
                            "Name an encoding that extends ASCII, such as UTF-8 or ISO-8859-1.");
    return option_set_string(field, value);
}

struct error *drawing_set_colors(void *field, const char *value)
{
    if (!palette_find(value))
        return error_remedy(error_usage("unknown palette '%s'", value),
                            "Choose kind, hot, mem, io, wakeup, chain, java, js, perl, red, green, blue, "
                            "aqua, yellow, purple or orange.");
    return option_set_string(field, value);
}

struct error *drawing_set_background(void *field, const char *value)
{
    struct gradient gradient;
    if (!palette_background(value, &gradient))
        return error_remedy(error_usage("unknown background '%s'", value),
                            "Choose yellow, blue, green, grey or a colour like '#f0f0f0'.");
    return option_set_string(field, value);
}
