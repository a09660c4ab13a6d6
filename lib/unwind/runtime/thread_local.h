/*
 * Finds a thread-local variable that need not be exported, from the code of a function that begins by
 * loading it. That gives either its distance from the thread pointer, or an entry in the module's GOT which
 * the loader fills in for each process. It reads x86-64 code, and finds nothing on other processors.
 */
#pragma once

#include "lib/elf/image.h"
#include "lib/unwind/runtime/thread_local_place.h"
#include "lib/unwind/target_memory.h"

enum thread_local_model {
    THREAD_LOCAL_UNKNOWN,
    THREAD_LOCAL_FIXED,
    THREAD_LOCAL_GOT_OFFSET, /* The entry is its distance from the thread pointer. */
    THREAD_LOCAL_GOT_MODULE, /* The entry is the argument of __tls_get_addr(). */
    THREAD_LOCAL_DESCRIPTOR,
};

/* What holds for every process that maps the module. */
struct thread_local_variable {
    enum thread_local_model model;
    uint64_t got_entry; /* An ELF address. */
    int64_t offset;     /* From wherever the model leads. */
};

/* The first that the function at the ELF address @function uses, on its straight path. */
struct thread_local_variable thread_local_find(const struct elf_image *image, uint64_t function);

/* For the process of @memory, which has the module at @bias. It fails until the loader has done its work. */
bool thread_local_locate(const struct thread_local_variable *variable, struct target_memory *memory,
                         uint64_t bias, struct thread_local_place *place);
