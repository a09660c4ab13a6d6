#include "lib/store/tables.h"

#include "lib/store/smol.h"

enum {
    /* Bounds what a forged file can make us allocate. Real blocks define about one id a byte. */
    STAND_INS_FOR_A_LOST_BYTE = 64,
};

static void add_bytes(struct string_table *table, const void *bytes, size_t length)
{
    vector_push(&table->entries, (struct string_entry){arena_copy(&table->arena, bytes, length), length});
}

static void add_stand_in(struct profile *profile, enum table table)
{
    if (table == TABLE_STRINGS)
        vector_push(&profile->strings.entries, profile->strings.entries.items[ID_DAMAGED]);
    else if (table == TABLE_LABEL_SETS)
        add_bytes(&profile->label_sets, &(struct label){ID_COMM, ID_DAMAGED}, sizeof(struct label));
    else if (table == TABLE_MODULES)
        vector_push(&profile->modules, (struct profile_module){ID_DAMAGED, 0});
    else if (table == TABLE_FRAMES)
        vector_push(&profile->frames, (struct frame){.name = ID_DAMAGED, .kind = FRAME_MARKER});
    else
        vector_push(&profile->stacks.nodes, (struct stack_node){STACK_EMPTY, ID_DAMAGED});
}

void file_tables_init(struct file_tables *tables)
{
    *tables = (struct file_tables){0};
    profile_init(&tables->profile);
    profile_intern(&tables->profile, FRAME_NAME_DAMAGED);
    profile_intern(&tables->profile, "comm");
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        tables->counts[table] = 1;
        for (int i = 0; table != TABLE_STRINGS && i < ID_SHIFT; i++)
            add_stand_in(&tables->profile, table);
    }
}

void file_tables_deinit(struct file_tables *tables)
{
    profile_deinit(&tables->profile);
}

static uint32_t read_id(const struct file_tables *tables, enum table table, struct cursor *section)
{
    return file_tables_resolve(tables, table, section_read_number(section), section);
}

/* Whether to add the entry that was just read: a spare copy of a block repeats ids. */
static bool claim(struct file_tables *tables, enum table table, uint64_t id, const struct cursor *section)
{
    if (section->failed || id != tables->counts[table])
        return false;
    tables->counts[table]++;
    return true;
}

/* Returns the number of entries in @section, after filling any gap before the @first. */
static size_t begin_table(struct file_tables *tables, enum table table, struct cursor *section,
                          uint64_t *first)
{
    size_t count = section_read_count(section);
    *first = count ? cursor_uleb128(section) : 1;
    uint64_t gap = *first > tables->counts[table] ? *first - tables->counts[table] : 0;
    if (!*first || *first > INT32_MAX ||
        tables->stand_ins + gap > tables->lost_bytes * STAND_INS_FOR_A_LOST_BYTE)
        cursor_fail(section);
    if (section->failed)
        return 0;
    tables->stand_ins += gap;
    for (; tables->counts[table] < *first; tables->counts[table]++)
        add_stand_in(&tables->profile, table);
    return count;
}

static bool read_strings(struct file_tables *tables, struct cursor section)
{
    uint64_t id;
    for (size_t left = begin_table(tables, TABLE_STRINGS, &section, &id); left && !section.failed; left--) {
        uint64_t length = section_read_number(&section);
        const void *text = cursor_bytes(&section, length);
        if (claim(tables, TABLE_STRINGS, id++, &section))
            add_bytes(&tables->profile.strings, text, length);
    }
    return !section.failed;
}

static bool read_label_sets(struct file_tables *tables, struct cursor section)
{
    uint64_t id;
    for (size_t left = begin_table(tables, TABLE_LABEL_SETS, &section, &id); left && !section.failed;
         left--) {
        struct label labels[PROFILE_MAX_LABELS];
        uint64_t count = section_read_number(&section);
        if (count > PROFILE_MAX_LABELS)
            return false;
        for (size_t i = 0; i < count; i++) {
            labels[i].key = read_id(tables, TABLE_STRINGS, &section);
            labels[i].value = read_id(tables, TABLE_STRINGS, &section);
        }
        if (claim(tables, TABLE_LABEL_SETS, id++, &section))
            add_bytes(&tables->profile.label_sets, labels, count * sizeof(*labels));
    }
    return !section.failed;
}

static bool read_modules(struct file_tables *tables, struct cursor section)
{
    uint64_t id;
    for (size_t left = begin_table(tables, TABLE_MODULES, &section, &id); left && !section.failed; left--) {
        struct profile_module module;
        module.path = read_id(tables, TABLE_STRINGS, &section);
        module.build_id = read_id(tables, TABLE_STRINGS, &section);
        if (claim(tables, TABLE_MODULES, id++, &section))
            vector_push(&tables->profile.modules, module);
    }
    return !section.failed;
}

static bool read_frames(struct file_tables *tables, struct cursor section)
{
    uint64_t id, name = 0;
    for (size_t left = begin_table(tables, TABLE_FRAMES, &section, &id); left && !section.failed; left--) {
        struct frame frame;
        name += zigzag_decode(section_read_number(&section));
        frame.name = file_tables_resolve(tables, TABLE_STRINGS, name, &section);
        frame.module = read_id(tables, TABLE_MODULES, &section);
        uint64_t kind = section_read_number(&section);
        frame.kind = kind <= FRAME_LABEL ? kind : FRAME_USER;
        frame.flags = section_read_number(&section) & (FRAME_INLINED | FRAME_NAMELESS);
        frame.file = read_id(tables, TABLE_STRINGS, &section);
        frame.line = (uint32_t)section_read_number(&section);
        frame.address = section_read_number(&section);
        if (claim(tables, TABLE_FRAMES, id++, &section))
            vector_push(&tables->profile.frames, frame);
    }
    return !section.failed;
}

static bool read_stacks(struct file_tables *tables, struct cursor section)
{
    uint64_t id;
    size_t count = begin_table(tables, TABLE_STACKS, &section, &id);
    struct cursor parents = section;
    for (size_t i = 0; i < count; i++)
        section_read_number(&section);
    for (; count && !section.failed; count--) {
        uint64_t distance = section_read_number(&parents);
        if (!distance || distance > id)
            return false;
        struct stack_node node = {file_tables_resolve(tables, TABLE_STACKS, id - distance, &section),
                                  read_id(tables, TABLE_FRAMES, &section)};
        if (claim(tables, TABLE_STACKS, id++, &section))
            vector_push(&tables->profile.stacks.nodes, node);
    }
    return !section.failed;
}

bool file_tables_add_names(struct file_tables *tables, struct cursor summary)
{
    return read_strings(tables, section_find(summary, SECTION_STRINGS)) &&
           read_label_sets(tables, section_find(summary, SECTION_LABEL_SETS));
}

bool file_tables_add_stacks(struct file_tables *tables, struct cursor detail)
{
    return read_modules(tables, section_find(detail, SECTION_MODULES)) &&
           read_frames(tables, section_find(detail, SECTION_FRAMES)) &&
           read_stacks(tables, section_find(detail, SECTION_STACKS));
}
