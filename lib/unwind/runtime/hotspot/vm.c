#include "lib/unwind/runtime/hotspot/vm.h"

#include <errno.h>

#include "lib/base/cursor.h"
#include "lib/base/scope.h"
#include "lib/base/text.h"
#include "lib/elf/sections.h"

enum {
    MAX_ENTRIES = 8192,
    MAX_OFFSET = 4096,
    NAME_BYTES = 64,
};

/* What the tables leave out, such as encodings, has been checked against these versions alone. */
enum {
    JDK_17 = 1,
    JDK_21 = 2,
    JDK_25 = 4,
    ALL = JDK_17 | JDK_21 | JDK_25,
};

static const struct wanted_item {
    enum vm_item item;
    unsigned versions;
    const char *type, *field; /* No field means the type's size. */
} wanted[] = {
    {VM_MAJOR_VERSION, ALL, "Abstract_VM_Version", "_vm_major_version"},
    {VM_CODE_HEAPS, ALL, "CodeCache", "_heaps"},
    {VM_INTERPRETER, ALL, "AbstractInterpreter", "_code"},
    {VM_CALL_STUB_RETURN, ALL, "StubRoutines", "_call_stub_return_address"},
    {VM_COUNTERS, ALL, "PerfMemory", "_prologue"},
    {VM_FLAGS, ALL, "JVMFlag", "flags"},
    {VM_FLAG_COUNT, ALL, "JVMFlag", "numFlags"},
    {VM_FLAG_NAME, ALL, "JVMFlag", "_name"},
    {VM_FLAG_ADDRESS, ALL, "JVMFlag", "_addr"},
    {VM_FLAG_BYTES, ALL, "JVMFlag", NULL},
    {VM_COUNTERS_FIRST, ALL, "PerfDataPrologue", "entry_offset"},
    {VM_COUNTER_LENGTH, ALL, "PerfDataEntry", "entry_length"},
    {VM_COUNTER_NAME, ALL, "PerfDataEntry", "name_offset"},
    {VM_COUNTER_DATA, ALL, "PerfDataEntry", "data_offset"},

    {VM_ARRAY_LENGTH, ALL, "GrowableArrayBase", "_len"},
    {VM_ARRAY_ITEMS, ALL, "GrowableArray<int>", "_data"},
    {VM_HEAP_MEMORY, ALL, "CodeHeap", "_memory"},
    {VM_HEAP_SEGMENT_MAP, ALL, "CodeHeap", "_segmap"},
    {VM_HEAP_SEGMENT_SHIFT, ALL, "CodeHeap", "_log2_segment_size"},
    {VM_SPACE_START, ALL, "VirtualSpace", "_low_boundary"},
    {VM_SPACE_END, ALL, "VirtualSpace", "_high_boundary"},
    {VM_BLOCK_USED, ALL, "HeapBlock::Header", "_used"},
    {VM_BLOCK_BYTES, ALL, "HeapBlock", NULL},

    {VM_BLOB_NAME, ALL, "CodeBlob", "_name"},
    {VM_BLOB_SIZE, ALL, "CodeBlob", "_size"},
    {VM_BLOB_FRAME_WORDS, ALL, "CodeBlob", "_frame_size"},
    {VM_BLOB_FRAME_COMPLETE, ALL, "CodeBlob", "_frame_complete_offset"},
    {VM_BLOB_CODE, JDK_17 | JDK_21, "CodeBlob", "_code_begin"},
    {VM_BLOB_CODE, JDK_25, "CodeBlob", "_code_offset"},
    {VM_BLOB_MUTABLE_DATA, JDK_25, "CodeBlob", "_mutable_data"},
    {VM_BLOB_MUTABLE_SIZE, JDK_25, "CodeBlob", "_mutable_data_size"},
    {VM_BLOB_RELOCATION_SIZE, JDK_25, "CodeBlob", "_relocation_size"},
    {VM_NMETHOD_METHOD, JDK_17 | JDK_21, "CompiledMethod", "_method"},
    {VM_NMETHOD_METHOD, JDK_25, "nmethod", "_method"},
    {VM_NMETHOD_ID, ALL, "nmethod", "_compile_id"},
    {VM_NMETHOD_VERIFIED_ENTRY, JDK_17 | JDK_21, "nmethod", "_verified_entry_point"},
    {VM_NMETHOD_VERIFIED_ENTRY, JDK_25, "nmethod", "_verified_entry_offset"},
    {VM_NMETHOD_STUBS, ALL, "nmethod", "_stub_offset"},
    {VM_NMETHOD_ORIGINAL_PC, ALL, "nmethod", "_orig_pc_offset"},
    {VM_NMETHOD_METADATA, JDK_17 | JDK_21, "nmethod", "_metadata_offset"},
    {VM_NMETHOD_SCOPES, JDK_17 | JDK_21, "CompiledMethod", "_scopes_data_begin"},
    {VM_NMETHOD_SCOPES, JDK_25, "nmethod", "_scopes_data_offset"},
    {VM_NMETHOD_POINTS, ALL, "nmethod", "_scopes_pcs_offset"},
    {VM_NMETHOD_DEPENDENCIES, JDK_17 | JDK_21, "nmethod", "_dependencies_offset"},
    {VM_NMETHOD_IMMUTABLE_DATA, JDK_25, "nmethod", "_immutable_data"},
    {VM_NMETHOD_BYTES, ALL, "nmethod", NULL},
    {VM_POINT_PC, ALL, "PcDesc", "_pc_offset"},
    {VM_POINT_SCOPE, ALL, "PcDesc", "_scope_decode_offset"},
    {VM_POINT_BYTES, ALL, "PcDesc", NULL},

    {VM_QUEUE_BUFFER, ALL, "StubQueue", "_stub_buffer"},
    {VM_QUEUE_END, ALL, "StubQueue", "_queue_end"},
    {VM_CODELET_SIZE, ALL, "InterpreterCodelet", "_size"},
    {VM_CODELET_DESCRIPTION, ALL, "InterpreterCodelet", "_description"},

    {VM_METHOD_BODY, ALL, "Method", "_constMethod"},
    {VM_BODY_POOL, ALL, "ConstMethod", "_constants"},
    {VM_BODY_WORDS, ALL, "ConstMethod", "_constMethod_size"},
    {VM_BODY_FLAGS, JDK_17, "ConstMethod", "_flags"},
    {VM_BODY_FLAGS, JDK_21 | JDK_25, "ConstMethod", "_flags._flags"},
    {VM_BODY_CODE_SIZE, ALL, "ConstMethod", "_code_size"},
    {VM_BODY_NAME, ALL, "ConstMethod", "_name_index"},
    {VM_BODY_BYTES, ALL, "ConstMethod", NULL},
    {VM_POOL_CLASS, ALL, "ConstantPool", "_pool_holder"},
    {VM_POOL_LENGTH, ALL, "ConstantPool", "_length"},
    {VM_POOL_SOURCE_FILE, ALL, "ConstantPool", "_source_file_name_index"},
    {VM_POOL_BYTES, ALL, "ConstantPool", NULL},
    {VM_CLASS_NAME, ALL, "Klass", "_name"},
    {VM_CLASS_LOADER, ALL, "Klass", "_class_loader_data"},
    {VM_SYMBOL_LENGTH, ALL, "Symbol", "_length"},
    {VM_SYMBOL_TEXT, ALL, "Symbol", "_body"},
};

/* The variables that say where the tables are, and how their entries are laid out. */
enum exported {
    FIELDS,
    FIELD_STRIDE,
    FIELD_TYPE,
    FIELD_NAME,
    FIELD_DECLARATION,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    EXPORTED_COUNT,
};

static const char *const exported_names[EXPORTED_COUNT] = {
    [FIELDS] = "gHotSpotVMStructs",
    [FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [FIELD_DECLARATION] = "gHotSpotVMStructEntryTypeStringOffset",
    [FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct found_item {
    uint64_t value;
    uint8_t width; /* 0 if it was not found. */
};

size_t vm_read_some(struct vm *vm, uint64_t address, void *bytes, size_t size)
{
    if (!vm->reads_left || vm->has_exited)
        return 0;
    vm->reads_left--;
    errno = 0;
    size_t count = runtime_read(vm->thread, address, bytes, size);
    vm->has_exited = !count && errno == ESRCH;
    return count;
}

bool vm_read(struct vm *vm, uint64_t address, void *bytes, size_t size)
{
    return vm_read_some(vm, address, bytes, size) == size;
}

bool vm_read_object(struct vm *vm, uint64_t address, uint64_t size, struct vm_object *object)
{
    object->size = size <= sizeof(object->bytes) ? vm_read_some(vm, address, object->bytes, size) : 0;
    return object->size && object->size == size;
}

void vm_read_text(struct vm *vm, uint64_t address, char *text, size_t size)
{
    text[address ? vm_read_some(vm, address, text, size - 1) : 0] = '\0';
}

uint64_t vm_read_word(struct vm *vm, uint64_t address)
{
    uint64_t value;
    return vm_read(vm, address, &value, sizeof(value)) ? value : 0;
}

uint64_t vm_read_field(struct vm *vm, uint64_t base, enum vm_item field)
{
    uint64_t value = 0;
    return vm_read(vm, base + vm->items[field], &value, vm->widths[field]) ? value : 0;
}

static uint64_t value_at(const struct vm_object *object, uint64_t offset, size_t width)
{
    struct cursor cursor = cursor_over(object->bytes, object->size);
    cursor_bytes(&cursor, offset);
    return cursor_unsigned(&cursor, width);
}

uint64_t vm_field(const struct vm *vm, const struct vm_object *object, enum vm_item field)
{
    return value_at(object, vm->items[field], vm->widths[field]);
}

struct export_job {
    int fd;
    uint64_t resource, bias;
    uint64_t addresses[EXPORTED_COUNT];
};

static void read_exports(void *context)
{
    struct export_job *job = context;
    SCOPED(elf_sections_deinit) struct elf_sections file = {0};
    if (!elf_sections_init(&file, job->fd))
        return;
    const Elf64_Shdr *table = elf_sections_find_type(&file, SHT_DYNSYM);
    const Elf64_Shdr *strings = table ? elf_sections_at(&file, table->sh_link) : NULL;
    SCOPED_FREE char *names = elf_section_read(&file, strings, (size_t)8 << 20);
    Elf64_Sym symbols[256];
    size_t count = names ? ARRAY_LENGTH(symbols) : 0;
    for (size_t first = 0; count && first < 16 * MAX_ENTRIES; first += count) {
        count = elf_symbols_read(&file, table, first, symbols, ARRAY_LENGTH(symbols));
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
            for (size_t i = 0; i < EXPORTED_COUNT && symbol->st_name < strings->sh_size; i++)
                if (symbol->st_shndx != SHN_UNDEF && text_equals(names + symbol->st_name, exported_names[i]))
                    job->addresses[i] = job->bias + symbol->st_value;
    }
}

static void discard_exports(void *context)
{
    struct export_job *job = context;
    deadline_close(job->resource, job->fd);
    free(job);
}

static bool find_exports(const struct mapping *library, uint64_t *addresses)
{
    const struct module *module = library->module;
    int fd;
    if (!module_is_intact(module) || held_file_open(&module->file, DEADLINE_BRIEF, &fd))
        return false;
    struct export_job *job = memory_allocate(1, sizeof(*job));
    *job = (struct export_job){.fd = fd, .resource = module->file.resource, .bias = library->bias};
    if (!deadline_call(job->resource, DEADLINE_BRIEF, read_exports, discard_exports, job))
        return false;
    memcpy(addresses, job->addresses, sizeof(job->addresses));
    discard_exports(job);
    for (size_t i = 0; i < EXPORTED_COUNT; i++)
        if (!addresses[i])
            return false;
    return true;
}

static uint8_t width_of(const char *declaration)
{
    if (text_equals(declaration, "bool"))
        return 1;
    if (text_equals(declaration, "u2") || text_equals(declaration, "int16_t"))
        return 2;
    if (text_equals(declaration, "int") || text_equals(declaration, "jint") || text_equals(declaration, "u4"))
        return 4;
    return 8;
}

static void read_entry_text(struct vm *vm, const struct vm_object *entry, uint64_t offset, char *text)
{
    vm_read_text(vm, value_at(entry, offset, sizeof(uint64_t)), text, NAME_BYTES);
}

static void read_fields(struct vm *vm, const uint64_t *exported, struct found_item *found)
{
    struct vm_object entry;
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        char type[NAME_BYTES], field[NAME_BYTES] = "", declaration[NAME_BYTES];
        vm_read_object(vm, exported[FIELDS] + i * exported[FIELD_STRIDE], exported[FIELD_STRIDE], &entry);
        read_entry_text(vm, &entry, exported[FIELD_TYPE], type);
        if (!*type)
            return;
        for (size_t at = 0; at < ARRAY_LENGTH(wanted); at++) {
            if (!wanted[at].field || !text_equals(wanted[at].type, type))
                continue;
            if (!*field)
                read_entry_text(vm, &entry, exported[FIELD_NAME], field);
            if (!text_equals(wanted[at].field, field))
                continue;
            read_entry_text(vm, &entry, exported[FIELD_DECLARATION], declaration);
            uint64_t address = value_at(&entry, exported[FIELD_ADDRESS], sizeof(uint64_t));
            uint64_t offset = value_at(&entry, exported[FIELD_OFFSET], sizeof(uint64_t));
            if (address || offset < MAX_OFFSET)
                found[at] = (struct found_item){address ? address : offset, width_of(declaration)};
        }
    }
}

static void read_sizes(struct vm *vm, const uint64_t *exported, struct found_item *found)
{
    struct vm_object entry;
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        char type[NAME_BYTES];
        vm_read_object(vm, exported[TYPES] + i * exported[TYPE_STRIDE], exported[TYPE_STRIDE], &entry);
        read_entry_text(vm, &entry, exported[TYPE_NAME], type);
        if (!*type)
            return;
        uint64_t size = value_at(&entry, exported[TYPE_SIZE], sizeof(uint64_t));
        for (size_t at = 0; at < ARRAY_LENGTH(wanted); at++)
            if (!wanted[at].field && text_equals(wanted[at].type, type) && size &&
                size <= sizeof(entry.bytes))
                found[at] = (struct found_item){size, sizeof(uint64_t)};
    }
}

enum vm_status vm_load(struct vm *vm, const struct mapping *library)
{
    uint64_t addresses[EXPORTED_COUNT] = {0}, exported[EXPORTED_COUNT];
    if (!find_exports(library, addresses))
        return VM_UNKNOWN_TABLES;
    for (size_t i = 0; i < EXPORTED_COUNT; i++)
        if (!vm_read(vm, addresses[i], &exported[i], sizeof(*exported)))
            return VM_UNREADABLE;
    struct found_item found[ARRAY_LENGTH(wanted)] = {0};
    read_fields(vm, exported, found);
    read_sizes(vm, exported, found);
    uint32_t version;
    if (!found[0].width || !vm_read(vm, found[0].value, &version, sizeof(version)))
        return vm->has_exited ? VM_UNREADABLE : VM_UNKNOWN_TABLES;
    vm->version = version;
    unsigned versions = version == 17 ? JDK_17 : version == 21 ? JDK_21 : version == 25 ? JDK_25 : 0;
    for (size_t at = 0; at < ARRAY_LENGTH(wanted); at++) {
        if (!(wanted[at].versions & versions))
            continue;
        if (!found[at].width)
            return VM_UNKNOWN_TABLES;
        vm->items[wanted[at].item] = found[at].value;
        vm->widths[wanted[at].item] = found[at].width;
    }
    return versions ? VM_READY : VM_UNKNOWN_VERSION;
}

uint64_t vm_find_counter(struct vm *vm, const char *name)
{
    uint64_t start = vm_read_field(vm, 0, VM_COUNTERS);
    uint64_t entry = start + vm_read_field(vm, start, VM_COUNTERS_FIRST), length = start;
    for (size_t i = 0; length && i < MAX_ENTRIES; i++, entry += length) {
        char text[NAME_BYTES];
        vm_read_text(vm, entry + vm_read_field(vm, entry, VM_COUNTER_NAME), text, sizeof(text));
        if (text_equals(text, name))
            return entry + vm_read_field(vm, entry, VM_COUNTER_DATA);
        length = vm_read_field(vm, entry, VM_COUNTER_LENGTH);
    }
    return 0;
}

bool vm_flag_is_on(struct vm *vm, const char *name)
{
    uint64_t flag = vm_read_field(vm, 0, VM_FLAGS), count = vm_read_field(vm, 0, VM_FLAG_COUNT);
    for (size_t i = 0; i < count && i < MAX_ENTRIES; i++, flag += vm->items[VM_FLAG_BYTES]) {
        char text[NAME_BYTES];
        uint8_t value;
        vm_read_text(vm, vm_read_field(vm, flag, VM_FLAG_NAME), text, sizeof(text));
        if (text_equals(text, name))
            return vm_read(vm, vm_read_field(vm, flag, VM_FLAG_ADDRESS), &value, sizeof(value)) && value;
    }
    return false;
}
