#include "lib/unwind/rule_cache.h"

#include "lib/base/clock.h"
#include "lib/base/scope.h"
#include "lib/unwind/arch/i386.h"
#include "lib/unwind/arch/known_code.h"
#include "lib/unwind/debug_frame_search.h"

#define IDLE_LIFETIME (120 * SECOND)

enum {
    MAX_CACHED = 180000, /* About 10 MB. */
    MAX_INDEX_ROWS = 2 << 20,
    MAX_DEBUG_FRAME_BYTES = 32 << 20, /* No more are read once they take this much. */
    ENTRY_STUB_BYTES = 128,           /* The dynamic loader's _start has no unwind entry. */
    LARGEST_FRAMELESS_FUNCTION = 4096,
    PROLOGUE_SEARCH_BYTES = 16384,
    CACHED_PROGRAMS = 128,
    BLOCK_BYTES = 256,
    BLOCKS_AHEAD = 4,
};

struct cached_program {
    uint64_t serial, address;
    struct rule_program program;
};

static bool count_failure(struct rule_cache *cache, const struct module *module)
{
    cache->failures++;
    cache->trouble = module->read_trouble;
    return false;
}

bool rule_cache_was_read(struct rule_cache *cache, const struct module *module, uint64_t failed_reads)
{
    return module->failed_reads == failed_reads || count_failure(cache, module);
}

/* Whether all was read that went into an answer, the index too. */
static bool was_read(struct rule_cache *cache, const struct module *module, const struct module_rules *rules,
                     uint64_t failed_reads)
{
    return rules->is_indexed ? rule_cache_was_read(cache, module, failed_reads)
                             : count_failure(cache, module);
}

static void index_module(struct module_rules *rules, const struct module *module)
{
    uint64_t failed_reads = module->failed_reads;
    eh_frame_deinit(&rules->index);
    eh_frame_init(&rules->index, &module->image);
    rules->is_indexed = module->failed_reads == failed_reads;
}

struct module_rules *rule_cache_module(struct rule_cache *cache, const struct module *module)
{
    if (cache->latest && cache->latest->serial == module->serial && cache->latest->is_indexed)
        return cache->latest;
    struct module_rules **slot = module_rules_map_put(&cache->modules, module->serial);
    if (!*slot) {
        *slot = memory_allocate(1, sizeof(**slot));
        (*slot)->serial = module->serial;
    }
    if (!(*slot)->is_indexed)
        index_module(*slot, module);
    (*slot)->last_used = cache->now;
    return cache->latest = *slot;
}

static void seek_debug_frame(struct rule_cache *cache, struct module_rules *rules,
                             const struct module *module)
{
    if (rules->has_sought_debug_frame)
        return;
    size_t limit = cache->debug_frame_bytes < MAX_DEBUG_FRAME_BYTES ? DEBUG_FRAME_MAX_BYTES : 0;
    uint64_t failed_reads = module->failed_reads;
    struct debug_frame found = debug_frame_search(module, &cache->debug_directories, limit);
    cache->debug_frame_bytes -= rules->debug_frame.records.count;
    eh_frame_deinit(&rules->debug_frame);
    eh_frame_adopt(&rules->debug_frame, &module->image, &found.records);
    rules->debug_frame_is_too_large = found.is_too_large;
    rules->has_sought_debug_frame = module->failed_reads == failed_reads || rules->debug_frame.rows.count;
    cache->debug_frame_bytes += rules->debug_frame.records.count;
}

/* A handler's return address is looked up less one. The entries of some 32-bit vDSOs leave no room for that.
 */
static bool precedes_signal_entry(struct rule_cache *cache, const struct module_rules *rules,
                                  uint64_t address)
{
    return !elf_image_is_64_bit(rules->index.image) &&
           eh_frame_find(&rules->index, address + 1, &cache->entry) &&
           rule_from_entry(&cache->entry, address + 1, NULL).kind == RULE_SIGNAL;
}

/* For code that .eh_frame leaves out. The entry is left in the cache. */
static bool find_spare_entry(struct rule_cache *cache, struct module_rules *rules,
                             const struct module *module, uint64_t address)
{
    if (known_code_entry(&module->image, address, &cache->entry) ||
        precedes_signal_entry(cache, rules, address))
        return true;
    seek_debug_frame(cache, rules, module);
    return eh_frame_find(&rules->debug_frame, address, &cache->entry);
}

static bool find_entry(struct rule_cache *cache, struct module_rules *rules, const struct module *module,
                       uint64_t address)
{
    return eh_frame_find(&rules->index, address, &cache->entry) ||
           find_spare_entry(cache, rules, module, address);
}

static void forget_addresses(struct rule_cache *cache, struct module_rules *rules)
{
    cache->count -=
        rules->stretches.count + rules->rules.count + rules->read_rules.count + rules->facts.count;
    rule_stretch_map_deinit(&rules->stretches);
    rule_map_deinit(&rules->rules);
    rule_map_deinit(&rules->read_rules);
    code_facts_map_deinit(&rules->facts);
}

static void make_room(struct rule_cache *cache)
{
    if (cache->count >= MAX_CACHED)
        hash_map_for_each (entry, &cache->modules)
            forget_addresses(cache, entry->value);
    cache->count++;
}

static bool is_in_entry_stub(const struct module_rules *rules, uint64_t address)
{
    uint64_t entry = rules->index.image->header.e_entry;
    if (!entry || address - entry >= ENTRY_STUB_BYTES)
        return false;
    uint8_t code[ENTRY_STUB_BYTES / 2];
    size_t length =
        arch_entry_stub_length(code, elf_image_read(rules->index.image, entry, code, sizeof(code)));
    if (length)
        return address - entry < length;
    if (!rules->index.rows.count)
        return false;
    /* No described function may lie between. */
    vector_for_each (row, &rules->index.rows)
        if (rules->index.base + (uint64_t)row->start - entry <= address - entry)
            return false;
    /* GNU ld before 2.38 gives every library an entry point, at the start of its code. */
    return !elf_image_needs_loader(rules->index.image) &&
           rules->index.base + (uint64_t)rules->index.rows.items[0].start < entry;
}

/* Looks back as far as the last function that has an unwind entry, whose habits say nothing. */
static bool has_prologue_before(const struct module_rules *rules, uint64_t address)
{
    const struct elf_image *image = rules->index.image;
    uint64_t start = address > PROLOGUE_SEARCH_BYTES ? address - PROLOGUE_SEARCH_BYTES : 0;
    vector_for_each (segment, &image->segments)
        if (segment->p_type == PT_LOAD && segment->p_vaddr > start && segment->p_vaddr <= address)
            start = segment->p_vaddr;
    size_t count = eh_frame_rows_up_to(&rules->index, address);
    uint64_t described = count ? rules->index.base + (uint64_t)rules->index.rows.items[count - 1].start : 0;
    SCOPED(unwind_entry_deinit) struct unwind_entry previous = {0};
    if (eh_frame_find(&rules->index, described, &previous) && previous.end > start && previous.end <= address)
        start = previous.end;
    uint8_t code[PROLOGUE_SEARCH_BYTES];
    size_t size = elf_image_read(image, start, code, address - start);
    if (ARCH_WALKS_32_BIT && !elf_image_is_64_bit(image))
        return i386_has_prologue(code, size);
    return arch_find_prologue(code, size) < size;
}

static struct code_window read_code(const struct elf_image *image, uint64_t address)
{
    struct code_window code = {0};
    elf_image_read(image, address - ARCH_CODE_BEFORE, code.before, ARCH_CODE_BEFORE);
    elf_image_read(image, address, code.after, ARCH_CODE_AFTER);
    return code;
}

static bool precedes_stack_base(const struct elf_image *image, uint64_t address)
{
    struct code_window code = read_code(image, address + 1);
    return arch_is_stack_base(&code);
}

static struct rule described_rule(const struct elf_image *image, const struct unwind_entry *entry,
                                  uint64_t address, uint64_t *end)
{
    /* With a link register, the code at each address has a say. */
    struct rule rule = rule_from_entry(entry, address, ARCH_HAS_LINK_REGISTER ? NULL : end);
    arch_complete_rule(image, entry, address, &rule);
    return rule;
}

/* Returns whether it now has @address. */
static bool keep_stretch(struct rule_cache *cache, struct module_rules *rules, uint64_t address, uint64_t end,
                         struct rule rule)
{
    uint64_t block = address / BLOCK_BYTES, rest = end - block * BLOCK_BYTES;
    struct rule_stretch stretch = {address % BLOCK_BYTES, rest < BLOCK_BYTES ? (uint16_t)rest : BLOCK_BYTES,
                                   rule};
    const struct rule_stretch *old = rule_stretch_map_get(&rules->stretches, block);
    if (old && old->end - old->start >= stretch.end - stretch.start)
        return false;
    if (!old)
        make_room(cache);
    *rule_stretch_map_put(&rules->stretches, block) = stretch;
    return true;
}

static void keep_rule(struct rule_cache *cache, struct module_rules *rules, uint64_t address, uint64_t end,
                      struct rule rule)
{
    uint64_t next = (address | (BLOCK_BYTES - 1)) + 1;
    for (int i = 0; i < BLOCKS_AHEAD && next > address && next < end; i++, next += BLOCK_BYTES)
        keep_stretch(cache, rules, next, end, rule);
    if (end > address && keep_stretch(cache, rules, address, end, rule))
        return;
    make_room(cache);
    *rule_map_put(&rules->rules, address) = rule;
}

struct rule rule_cache_rule(struct rule_cache *cache, const struct module *module, uint64_t address)
{
    struct module_rules *rules = rule_cache_module(cache, module);
    const struct rule_stretch *stretch = rule_stretch_map_get(&rules->stretches, address / BLOCK_BYTES);
    if (stretch && address % BLOCK_BYTES >= stretch->start && address % BLOCK_BYTES < stretch->end)
        return stretch->rule;
    const struct rule *cached = rule_map_get(&rules->rules, address);
    if (cached)
        return *cached;

    uint64_t failed_reads = module->failed_reads, end = 0;
    struct rule rule = {.kind = RULE_NONE};
    if (eh_frame_find(&rules->index, address, &cache->entry))
        rule = described_rule(&module->image, &cache->entry, address, &end);
    else if (is_in_entry_stub(rules, address))
        rule.kind = RULE_ROOT;
    else if (precedes_stack_base(&module->image, address))
        rule.kind = RULE_STACK_BASE;
    else if (find_spare_entry(cache, rules, module, address))
        rule = described_rule(&module->image, &cache->entry, address, &end);
    else if (arch_rule_from_code(&module->image, address, &rule))
        rule.has_record = rule.has_record && has_prologue_before(rules, address);
    else if (has_prologue_before(rules, address))
        rule.kind = RULE_FRAME_POINTER;
    if (!was_read(cache, module, rules, failed_reads))
        return (struct rule){.kind = RULE_NONE};
    keep_rule(cache, rules, address, end < cache->entry.end ? end : cache->entry.end, rule);
    return rule;
}

const struct rule_program *rule_cache_program(struct rule_cache *cache, const struct module *module,
                                              uint64_t address)
{
    if (!cache->programs)
        cache->programs = memory_allocate(CACHED_PROGRAMS, sizeof(*cache->programs));
    struct cached_program *slot = &cache->programs[hash_pair(module->serial, address) % CACHED_PROGRAMS];
    if (slot->serial != module->serial || slot->address != address) {
        *slot = (struct cached_program){.serial = module->serial, .address = address};
        struct module_rules *rules = rule_cache_module(cache, module);
        uint64_t failed_reads = module->failed_reads;
        if (find_entry(cache, rules, module, address))
            rule_program_from_entry(&cache->entry, address, &slot->program);
        if (!was_read(cache, module, rules, failed_reads))
            *slot = (struct cached_program){0};
    }
    return &slot->program;
}

struct code_facts rule_cache_code(struct rule_cache *cache, const struct module *module, uint64_t address)
{
    struct module_rules *rules = rule_cache_module(cache, module);
    const struct code_facts *cached = code_facts_map_get(&rules->facts, address);
    if (cached)
        return *cached;

    uint64_t failed_reads = module->failed_reads;
    struct code_window code = read_code(&module->image, address);
    int64_t distance = 0;
    struct code_facts facts = {.frameless_depth = (int8_t)arch_frameless_depth(&code),
                               .call = arch_call_before(&code, &distance)};
    if (facts.call == CALL_DIRECT) {
        uint8_t body[LARGEST_FRAMELESS_FUNCTION];
        facts.callee = address + (uint64_t)distance;
        code = read_code(&module->image, facts.callee);
        size_t size = elf_image_read(&module->image, facts.callee, body, sizeof(body));
        facts.frameless_bytes = (uint16_t)arch_find_prologue(body, size);
        facts.callee_has_entry = eh_frame_find(&rules->index, facts.callee, &cache->entry) ||
                                 eh_frame_find(&rules->debug_frame, facts.callee, &cache->entry);
        if (arch_is_plt_stub(&code))
            facts.call = CALL_INDIRECT;
    }
    if (!was_read(cache, module, rules, failed_reads))
        return (struct code_facts){.frameless_depth = -1, .call = CALL_NONE};
    make_room(cache);
    return *code_facts_map_put(&rules->facts, address) = facts;
}

bool rule_cache_seems_frameless(struct rule_cache *cache, const struct module *module, uint64_t address)
{
    rule_cache_code(cache, module, address);
    struct module_rules *rules = rule_cache_module(cache, module);
    struct code_facts *facts = code_facts_map_get(&rules->facts, address);
    if (facts && !facts->followed) {
        uint64_t failed_reads = module->failed_reads;
        facts->seems_frameless = arch_seems_frameless(&module->image, address);
        facts->followed = was_read(cache, module, rules, failed_reads);
    }
    return facts && facts->followed && facts->seems_frameless;
}

const struct code_exit *rule_cache_exit(struct rule_cache *cache, const struct module *module,
                                        uint64_t address, bool is_after_call)
{
    uint64_t failed_reads = module->failed_reads;
    const struct code_exit *exit = exit_cache_find(&cache->exits, module, address, is_after_call);
    return rule_cache_was_read(cache, module, failed_reads) ? exit : NULL;
}

struct rule rule_cache_read_rule(struct rule_cache *cache, const struct module *module, uint64_t address)
{
    struct module_rules *rules = rule_cache_module(cache, module);
    const struct rule *cached = rule_map_get(&rules->read_rules, address);
    if (cached)
        return *cached;
    if (exit_cache_is_spent(&cache->exits))
        return (struct rule){.kind = RULE_NONE};
    uint64_t failed_reads = module->failed_reads;
    size_t instructions;
    struct rule rule = arch_read_rule(&module->image, address, &instructions);
    cache->exits.instructions += instructions;
    if (!was_read(cache, module, rules, failed_reads))
        return (struct rule){.kind = RULE_NONE};
    make_room(cache);
    return *rule_map_put(&rules->read_rules, address) = rule;
}

static void destroy_module(struct rule_cache *cache, struct module_rules *rules)
{
    forget_addresses(cache, rules);
    eh_frame_deinit(&rules->index);
    cache->debug_frame_bytes -= rules->debug_frame.records.count;
    eh_frame_deinit(&rules->debug_frame);
    free(rules);
}

void rule_cache_sweep(struct rule_cache *cache, int64_t now)
{
    SCOPED_VECTOR(uint64_t) idle = {0};
    size_t rows = 0;
    hash_map_for_each (entry, &cache->modules) {
        struct module_rules *rules = entry->value;
        bool in_use = rules->last_used == cache->now;
        rows += rules->index.rows.count;
        if (in_use)
            rules->last_used = now - 1;
        else if (now - rules->last_used > IDLE_LIFETIME || rows > MAX_INDEX_ROWS)
            vector_push(&idle, entry->key);
    }
    vector_for_each (serial, &idle) {
        destroy_module(cache, *module_rules_map_get(&cache->modules, *serial));
        module_rules_map_remove(&cache->modules, *serial);
    }
    exit_cache_sweep(&cache->exits);
    cache->latest = NULL;
    cache->now = now;
}

void rule_cache_deinit(struct rule_cache *cache)
{
    hash_map_for_each (entry, &cache->modules)
        destroy_module(cache, entry->value);
    module_rules_map_deinit(&cache->modules);
    unwind_entry_deinit(&cache->entry);
    exit_cache_deinit(&cache->exits);
    free(TAKE(cache->programs));
}
