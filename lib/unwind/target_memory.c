#include "lib/unwind/target_memory.h"

enum {
    READS_FOR_EACH_SAMPLE = 400,
    MOST_READS_SAVED = 100000,
};

void target_memory_init(struct target_memory *memory, const struct target_reader *reader)
{
    *memory = (struct target_memory){.reader = reader, .reads_left = MOST_READS_SAVED};
}

void target_memory_begin(struct target_memory *memory, const struct thread *thread)
{
    memory->thread = thread;
    memory->has_exited = memory->is_stalled = false;
    if (memory->reads_left < MOST_READS_SAVED)
        memory->reads_left += READS_FOR_EACH_SAMPLE;
}

bool target_memory_spend(struct target_memory *memory)
{
    if (!memory->reads_left)
        return false;
    memory->reads_left--;
    return true;
}

size_t target_memory_read_some(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    if (!size || memory->has_exited || !target_memory_spend(memory))
        return 0;
    return memory->reader->read(memory, address, bytes, size);
}

size_t target_memory_read_anywhere(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
    memory->answered_at = 0;
    return target_memory_read_some(memory, address, bytes, size);
}

uint64_t target_memory_word(struct target_memory *memory, uint64_t address)
{
    uint64_t value;
    return target_memory_read(memory, address, &value, sizeof(value)) ? value : 0;
}

void target_memory_text(struct target_memory *memory, uint64_t address, char *text, size_t size)
{
    text[address ? target_memory_read_some(memory, address, text, size - 1) : 0] = '\0';
}
