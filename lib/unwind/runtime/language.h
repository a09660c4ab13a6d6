/*
 * The words for an interpreted language's missing frames, so that all say the same of the same trouble.
 *
 *     static const struct language python = LANGUAGE("Python");
 */
#pragma once

#include "lib/unwind/walk.h"

struct language {
    const char *unknown_function; /* A frame's name. */
    const char *unsupported, *unnoticed, *unreadable, *mismatched, *gone;
};

#define LANGUAGE(name)                                                                               \
    {                                                                                                \
        .unknown_function = "[unknown " name " function]",                                           \
        .unsupported = name " functions are not shown: Smolder does not know this version or build", \
        .unnoticed = name " functions are missing from samples that came before it was noticed",     \
        .unreadable = name " functions have no names where the process's memory could not be read",  \
        .mismatched = name " functions are missing where the interpreter was between two states",    \
        .gone = "some " name " functions were gone before their names could be read",                \
    }

/* @remedy names what is supported. */
void language_note_unsupported(const struct language *language, struct walk *walk, const char *remedy);

/* The sample lacks the reader's bytes. @refusal is what came of asking for them, and may be NULL. */
void language_note_absent(const struct language *language, struct walk *walk, const struct error *refusal);

/* The reader found a broken chain, or the splice failed. */
void language_note_mismatch(const struct language *language, struct walk *walk);

/* Returns the frame for a function whose name could not be read, and notes why. */
struct user_frame language_unknown_frame(const struct language *language, struct walk *walk);
