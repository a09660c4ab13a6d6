#include "lib/base/json_tree.h"

#include "lib/base/jansson.h"

enum {
    DECODE_INT_AS_REAL = 0x8, /* Or a number above 2^63 would be an error. */
    ALLOW_NUL = 0x10          /* A text then ends there, and does not spoil the whole file. */
};

struct json_t *json_tree_parse(const char *text, size_t length)
{
    const struct jansson *jansson = jansson_load();
    return jansson ? jansson->parse(text, length, DECODE_INT_AS_REAL | ALLOW_NUL, NULL) : NULL;
}

void json_tree_release(struct json_t **root)
{
    if (*root)
        jansson_load()->destroy(*root);
}

const struct json_t *json_tree_member(const struct json_t *object, const char *key)
{
    return object ? jansson_load()->member(object, key) : NULL;
}

const struct json_t *json_tree_item(const struct json_t *array, size_t position)
{
    return array ? jansson_load()->item(array, position) : NULL;
}

const char *json_tree_text(const struct json_t *string)
{
    return string ? jansson_load()->text(string) : NULL;
}
