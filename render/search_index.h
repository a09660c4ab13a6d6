/*
 * An SVG leaves narrow frames out, but a search has to count them. So it carries the call tree, with each
 * node's total. If that is too large, the narrow part is a sample of itself, scaled up.
 */
#pragma once

#include "lib/base/sink.h"
#include "render/flame.h"

struct search_node {
    stack_id stack;
    uint32_t parent, name;
    double total, before;
};

struct search_index {
    const struct flame *flame;
    VECTOR(struct search_node) nodes; /* Callers first, and the drawn ones before all others. */
    VECTOR(frame_id) names;           /* A frame for each distinct name. */
    VECTOR(stack_id) path;
    uint32_t *node_of_stack, *name_of_string;
    size_t drawn, drawn_names;
    size_t size; /* Of the narrow part, once it is written. */
    bool sampled;
};

void search_index_init(struct search_index *index, const struct flame *flame);
void search_index_deinit(struct search_index *index);

/* As JSON, which svg_script.js describes. It is in base64, so that grep finds only what is drawn. */
void search_index_write(const struct search_index *index, struct sink *sink);
