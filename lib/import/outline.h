/* An outline turns the rows of an indented call tree, callers first, into stacks. A zeroed one is empty. */
#pragma once

#include "lib/import/importer.h"

struct outline_level {
    size_t indent;
    stack_id stack;
};

struct outline {
    struct outline_level *items;
    size_t count, capacity;
};

/* Returns the stack of the next row: @name, called by the last row that is indented less. */
static inline stack_id outline_add(struct outline *outline, struct importer *importer, size_t indent,
                                   struct slice name)
{
    while (outline->count && outline->items[outline->count - 1].indent >= indent)
        outline->count--;
    importer_check_depth(importer, outline->count + 1);
    stack_id caller = outline->count ? outline->items[outline->count - 1].stack : STACK_EMPTY;
    stack_id stack = stack_trie_push(&importer->profile->stacks, caller, importer_frame(importer, name));
    vector_push(outline, (struct outline_level){indent, stack});
    return stack;
}
