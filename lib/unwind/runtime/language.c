#include "lib/unwind/runtime/language.h"

void language_note_unsupported(const struct language *language, struct walk *walk, const char *remedy)
{
    walk_note(walk, language->unsupported, remedy);
}

void language_note_absent(const struct language *language, struct walk *walk, const struct error *refusal)
{
    if (refusal)
        walk_note(walk, refusal->message, refusal->remedy);
    else
        walk_note(walk, language->unnoticed, "That takes a moment for each new process. Record for longer.");
}

void language_note_mismatch(const struct language *language, struct walk *walk)
{
    walk_note(walk, language->mismatched, "A few are normal, in the midst of calls, returns and errors.");
}

struct user_frame language_unknown_frame(const struct language *language, struct walk *walk)
{
    /* A sample's own stack is there for as long as its process can be read at all. */
    if (target_memory_is_cut_off(walk->memory) ||
        !target_memory_read(walk->memory, walk->stack.address, &(char){0}, 1))
        walk_note(walk, language->unreadable,
                  "It had exited, or it is protected from tracing. Record for longer, with sudo.");
    else
        walk_note(walk, language->gone, "Code that is loaded, run and freed within a moment stays unknown.");
    return (struct user_frame){.is_generated = true, .name = language->unknown_function};
}
