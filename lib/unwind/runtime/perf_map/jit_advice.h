/* Runtimes that list their generated code only when asked, and how to ask. */
#pragma once

#include "lib/process/process_table.h"

struct jit_advice {
    const char *file; /* A glob for the base name of a file that only this runtime maps. */
    const char *cause, *remedy;
    bool is_python; /* Its forks inherit generated code. Its own runtime gives the advice. */
};

/* Returns NULL if @process runs none of them. */
const struct jit_advice *jit_advice_for(const struct process *process);
