/*
 * The labels of one process's Lua functions: "NAME (FILE:LINE)", or "FILE:LINE". They are read after
 * the sample, so each counts only for the function with the stamp that the probe saw.
 *
 * Zeroed, the set is empty.
 */
#pragma once

#include "lib/base/hash_map.h"
#include "lib/unwind/runtime/luajit/interpreter.h"

struct lua_label {
    char *text;
    uint32_t stamp;
    bool is_final;
};

DEFINE_HASH_MAP(lua_label_map, struct lua_label)

struct lua_labels {
    struct lua_label_map by_prototype;
    size_t text_bytes;
    int64_t pages_owed, paid_at; /* Searches cost the collector's time, so they are rationed. */
};

/* Looks up any of a capture's functions that are new. Earlier labels may be freed. */
void lua_labels_learn(struct lua_labels *labels, const struct walk *walk,
                      const struct lua_interpreter *interpreter, const struct lua_capture *capture);

/* Returns NULL if the function could not be read. */
const char *lua_labels_find(const struct lua_labels *labels, const struct lua_frame *frame);

size_t lua_labels_memory(const struct lua_labels *labels);
void lua_labels_deinit(struct lua_labels *labels);
