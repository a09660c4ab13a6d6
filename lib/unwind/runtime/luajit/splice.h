/* Puts the Lua functions of a capture in the place of the native frames that ran them. */
#pragma once

#include "lib/unwind/runtime/luajit/labels.h"

/* A frame of the interpreter or of a trace, as the walk met it. */
struct lua_vm_frame {
    size_t position;  /* In the walk's frames. */
    uint64_t c_frame; /* Or 0. */
};

enum lua_splice {
    LUA_SPLICED,
    LUA_SPLICED_WITH_UNREAD, /* Some function was freed before it could be read. */
    LUA_MISMATCHED,          /* The two stacks disagree, and the walk is as it was. */
};

/* @vm_frames are innermost first. */
enum lua_splice lua_splice(struct walk *walk, const struct lua_vm_frame *vm_frames, size_t count,
                           const struct lua_capture *capture, const struct lua_labels *labels);
