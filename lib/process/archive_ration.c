#include "lib/process/archive_ration.h"

#include "lib/process/archive_member.h"

enum {
    MAX_COPIED_BYTES = 256 << 20,
    RENEWED_BYTES = 4 << 20, /* The pace of copying, once the first MAX_COPIED_BYTES are spent. */
    CHEAPEST_SEARCH = 64 << 10,
};

/* An archive may be appended to the program that opens it. */
static bool lies_beyond(const struct module *module, uint64_t offset)
{
    vector_for_each (segment, &module->image.segments)
        if (offset < segment->p_offset + segment->p_filesz)
            return false;
    return true;
}

bool archive_may_have_member(const struct module *module, enum module_trouble trouble, uint64_t offset)
{
    return offset && (module ? lies_beyond(module, offset) : trouble == MODULE_UNREADABLE);
}

static uint64_t copied_bytes_of(const struct module *module)
{
    return module && module->archive_offset ? module->image.file_size : 0;
}

struct module *archive_ration_load(struct archive_ration *ration, struct module_search *search,
                                   uint64_t offset, enum module_trouble *trouble)
{
    uint64_t used = ration->copied_bytes > ration->debt ? ration->copied_bytes : ration->debt;
    if (used >= MAX_COPIED_BYTES) {
        module_search_end(search);
        *trouble = MODULE_NO_ROOM;
        return NULL;
    }
    struct module *module = module_search_load_member(search, MAX_COPIED_BYTES - used, trouble);
    ration->copied_bytes += copied_bytes_of(module);
    ration->debt += CHEAPEST_SEARCH + (module ? copied_bytes_of(module) : archive_member_reach(offset));
    return module;
}

void archive_ration_return(struct archive_ration *ration, const struct module *module)
{
    ration->copied_bytes -= copied_bytes_of(module);
}

void archive_ration_renew(struct archive_ration *ration)
{
    ration->debt -= ration->debt < RENEWED_BYTES ? ration->debt : RENEWED_BYTES;
}
