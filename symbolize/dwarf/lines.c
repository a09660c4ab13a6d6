#include "symbolize/dwarf/lines.h"

#include <dwarf.h>

#include "symbolize/dwarf/forms.h"

enum {
    ROWS_PER_CHECKPOINT = 16
};

struct line_state {
    struct cursor program;
    uint64_t address;
    struct line_row row;
};

enum line_event {
    LINE_ROW,
    LINE_SEQUENCE_END,
    LINE_PROGRAM_END,
};

static const char *read_path(struct cursor *header, uint64_t form, const struct unit_context *unit)
{
    if (form == DW_FORM_string)
        return cursor_string(header);
    if (form != DW_FORM_line_strp && form != DW_FORM_strp) {
        form_skip(header, form_size(form, unit), unit);
        return "";
    }
    /* A string section ends in a NUL. */
    struct cursor text = dwarf_file_at(unit->binary, form == DW_FORM_strp ? SECTION_STR : SECTION_LINE_STR,
                                       cursor_unsigned(header, unit->offset_size));
    return text.left ? (const char *)text.next : "";
}

static struct line_file read_described_file(struct cursor *header, struct cursor format,
                                            const struct unit_context *unit)
{
    struct line_file file = {.name = ""};
    while (format.left) {
        uint64_t content = read_small_uleb128(&format), form = read_small_uleb128(&format);
        unsigned size = form_size(form, unit);
        if (content == DW_LNCT_path)
            file.name = read_path(header, form, unit);
        else if (content == DW_LNCT_directory_index)
            file.folder = size <= 8 ? cursor_unsigned(header, size) : read_small_uleb128(header);
        else
            form_skip(header, size, unit);
    }
    return file;
}

/* From DWARF 5 on, each list says first which fields its items have. */
static void read_described_list(struct line_table *table, struct cursor *header,
                                const struct unit_context *unit, bool holds_folders)
{
    unsigned fields = cursor_u8(header);
    struct cursor format = *header;
    for (unsigned i = 0; i < 2 * fields; i++)
        cursor_uleb128(header);
    format.left -= header->left;
    uint64_t count = cursor_uleb128(header);
    if (count > header->left)
        cursor_fail(header);
    for (; count && !header->failed; count--) {
        struct line_file file = read_described_file(header, format, unit);
        if (holds_folders)
            vector_push(&table->folders, file.name);
        else
            vector_push(&table->files, file);
    }
}

/* Before DWARF 5, both lists count from one. */
static void read_plain_lists(struct line_table *table, struct cursor *header)
{
    vector_push(&table->folders, "");
    for (const char *folder; *(folder = cursor_string(header));)
        vector_push(&table->folders, folder);
    vector_push(&table->files, (struct line_file){.name = ""});
    for (const char *name; *(name = cursor_string(header));) {
        vector_push(&table->files, (struct line_file){.name = name, .folder = cursor_uleb128(header)});
        cursor_uleb128(header); /* Its time and size. */
        cursor_uleb128(header);
    }
}

static bool read_header(struct line_table *table, struct unit_context unit, uint64_t offset)
{
    struct cursor section = dwarf_file_at(unit.binary, SECTION_LINE, offset);
    uint64_t length = cursor_u32(&section);
    unit.offset_size = length == UINT32_MAX ? 8 : 4;
    struct cursor program = cursor_slice(&section, length == UINT32_MAX ? cursor_u64(&section) : length);
    unit.version = cursor_u16(&program);
    cursor_bytes(&program, unit.version >= 5 ? 2 : 0); /* The sizes of addresses and segments. */
    struct cursor header = cursor_slice(&program, cursor_unsigned(&program, unit.offset_size));
    table->instruction_size = cursor_u8(&header);
    cursor_bytes(&header, unit.version >= 4 ? 2 : 1); /* Operations an instruction, and is_stmt. */
    table->line_base = (int8_t)cursor_u8(&header);
    table->line_range = cursor_u8(&header);
    table->opcode_base = cursor_u8(&header);
    if (unit.version < 2 || unit.version > 5 || !table->line_range || !table->opcode_base ||
        program.left > UINT32_MAX)
        return false;
    table->line_range_inverse = (1 << 16) / table->line_range + 1;
    table->operand_counts = cursor_bytes(&header, table->opcode_base - 1);
    if (unit.version >= 5) {
        read_described_list(table, &header, &unit, true);
        read_described_list(table, &header, &unit, false);
    } else {
        read_plain_lists(table, &header);
    }
    table->program = program;
    return !header.failed;
}

/* Divides a byte by the line range. It is exact, and the division is the slowest part of a row. */
static inline unsigned instructions_of(const struct line_table *table, unsigned special)
{
    return special * table->line_range_inverse >> 16;
}

/* Returns true at the end of a sequence. */
static inline bool run_extended(struct line_state *state)
{
    struct cursor operation = cursor_slice(&state->program, read_small_uleb128(&state->program));
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_discriminator)
        state->row.discriminator = (uint32_t)read_small_uleb128(&operation);
    else if (opcode == DW_LNE_set_address)
        state->address = operation.left == 8 ? cursor_u64(&operation) : cursor_u32(&operation);
    return opcode == DW_LNE_end_sequence;
}

static inline __attribute__((always_inline)) enum line_event run_to_next_row(const struct line_table *table,
                                                                             struct line_state *state)
{
    struct cursor *program = &state->program;
    state->row.discriminator = 0;
    while (program->left) {
        unsigned opcode = cursor_u8(program);
        if (opcode >= table->opcode_base) {
            unsigned special = opcode - table->opcode_base, instructions = instructions_of(table, special);
            state->address += instructions * table->instruction_size;
            state->row.line += table->line_base + special - instructions * table->line_range;
            return LINE_ROW;
        }
        switch (opcode) {
        case DW_LNS_copy:
            return LINE_ROW;
        case DW_LNS_set_column:
            read_small_uleb128(program);
            break;
        case DW_LNS_negate_stmt:
            break;
        case DW_LNS_advance_pc:
            state->address += read_small_uleb128(program) * table->instruction_size;
            break;
        case DW_LNS_advance_line:
            state->row.line += (uint32_t)cursor_sleb128(program);
            break;
        case DW_LNS_set_file:
            state->row.file = (uint32_t)read_small_uleb128(program);
            break;
        case DW_LNS_const_add_pc:
            state->address += instructions_of(table, 255 - table->opcode_base) * table->instruction_size;
            break;
        case DW_LNS_fixed_advance_pc:
            state->address += cursor_u16(program);
            break;
        case 0:
            if (run_extended(state))
                return LINE_SEQUENCE_END;
            break;
        default:
            for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
                cursor_uleb128(program);
        }
    }
    return LINE_PROGRAM_END;
}

static bool add_checkpoints(struct line_table *table, const struct dwarf_file *binary)
{
    const struct line_row first_row = {.file = 1, .line = 1};
    struct line_state state = {.program = table->program, .row = first_row};
    struct line_checkpoint checkpoint = {0};
    uint64_t start = 0, rows = 0;
    bool is_kept = false;
    for (enum line_event event; (event = run_to_next_row(table, &state)) != LINE_PROGRAM_END;) {
        if (event == LINE_ROW && rows++ % ROWS_PER_CHECKPOINT)
            continue;
        if (is_kept && start < state.address) {
            range_map_add(&table->ranges, start, state.address, (uint32_t)table->checkpoints.count);
            vector_push(&table->checkpoints, checkpoint);
        }
        start = state.address;
        checkpoint =
            (struct line_checkpoint){state.row, (uint32_t)(table->program.left - state.program.left)};
        if (event == LINE_SEQUENCE_END) {
            state = (struct line_state){.program = state.program, .row = first_row};
            rows = 0;
            is_kept = false;
        } else if (rows == 1) {
            is_kept = dwarf_file_is_code(binary, start);
        }
    }
    range_map_finish(&table->ranges);
    return !state.program.failed;
}

bool line_table_init(struct line_table *table, const struct unit_context *unit, uint64_t offset,
                     const char *unit_folder)
{
    *table = (struct line_table){.unit_folder = unit_folder ? unit_folder : ""};
    return read_header(table, *unit, offset) && add_checkpoints(table, unit->binary);
}

void line_table_deinit(struct line_table *table)
{
    vector_deinit(&table->folders);
    vector_deinit(&table->files);
    vector_deinit(&table->checkpoints);
    range_map_deinit(&table->ranges);
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row)
{
    const struct address_range *range = range_map_find(&table->ranges, address);
    if (!range)
        return false;
    const struct line_checkpoint *checkpoint = &table->checkpoints.items[range->id];
    struct line_state state = {table->program, range->start, checkpoint->row};
    cursor_bytes(&state.program, checkpoint->resume_at);
    do
        *row = state.row;
    while (run_to_next_row(table, &state) == LINE_ROW && state.address <= address);
    return true;
}

static char *append_folder(char *end, const char *folder)
{
    end = stpcpy(end, folder);
    return *folder && end[-1] != '/' ? stpcpy(end, "/") : end;
}

const char *line_table_path(struct line_table *table, uint64_t index, struct arena *arena)
{
    struct line_file *file = index < table->files.count ? &table->files.items[index] : NULL;
    if (!file || !file->name[0])
        return NULL;
    if (file->name[0] == '/')
        return file->name;
    if (!file->path) {
        const char *folder = file->folder < table->folders.count ? table->folders.items[file->folder] : "";
        const char *base = folder[0] == '/' ? "" : table->unit_folder;
        char *path = arena_allocate(arena, strlen(base) + strlen(folder) + strlen(file->name) + 3);
        stpcpy(append_folder(append_folder(path, base), folder), file->name);
        file->path = path;
    }
    return file->path;
}
