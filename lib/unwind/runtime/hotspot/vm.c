#include "lib/unwind/runtime/hotspot/vm.h"

#include "lib/base/cursor.h"
#include "lib/base/text.h"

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

/*
 * The tables are filled in at run time, so they have to be read from each JVM. Searching them takes thousands
 * of reads, so the next JVM looks first where the last one had each entry.
 */
struct vm_library {
    uint64_t exported[EXPORTED_COUNT]; /* ELF addresses. */
    bool has_exports;
    uint16_t positions_plus_one[ARRAY_LENGTH(wanted)];
    uint64_t counter_offset, flag_position;
};

bool vm_read_object(struct vm *vm, uint64_t address, uint64_t size, struct vm_object *object)
{
    object->size =
        size <= sizeof(object->bytes) ? target_memory_read_some(vm->memory, address, object->bytes, size) : 0;
    return object->size && object->size == size;
}

uint64_t vm_read_field(struct vm *vm, uint64_t base, enum vm_item field)
{
    uint64_t value = 0;
    return target_memory_read(vm->memory, base + vm->items[field], &value, vm->widths[field]) ? value : 0;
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

struct vm_library *vm_library_create(const struct module *module, const struct elf_exports *exports)
{
    struct vm_library library = {0};
    size_t count = 0;
    for (Elf64_Sym symbol;
         count < EXPORTED_COUNT && elf_exports_find(exports, exported_names[count], &symbol);)
        library.exported[count++] = symbol.st_value;
    library.has_exports = count == EXPORTED_COUNT;
    /* Without them it cannot be read, but the report can say so. */
    if (!library.has_exports && !runtime_file_is(module, "libjvm.so*"))
        return NULL;
    return memcpy(memory_allocate(1, sizeof(library)), &library, sizeof(library));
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
    target_memory_text(vm->memory, value_at(entry, offset, sizeof(uint64_t)), text, NAME_BYTES);
}

/* Both return false at the end of their table. */
static bool read_field(struct vm *vm, const uint64_t *exported, size_t position, struct found_item *found)
{
    struct vm_object entry;
    char type[NAME_BYTES], field[NAME_BYTES] = "", declaration[NAME_BYTES];
    vm_read_object(vm, exported[FIELDS] + position * exported[FIELD_STRIDE], exported[FIELD_STRIDE], &entry);
    read_entry_text(vm, &entry, exported[FIELD_TYPE], type);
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
        vm->library->positions_plus_one[at] = (uint16_t)(position + 1);
    }
    return *type;
}

static bool read_size(struct vm *vm, const uint64_t *exported, size_t position, struct found_item *found)
{
    struct vm_object entry;
    char type[NAME_BYTES];
    vm_read_object(vm, exported[TYPES] + position * exported[TYPE_STRIDE], exported[TYPE_STRIDE], &entry);
    read_entry_text(vm, &entry, exported[TYPE_NAME], type);
    uint64_t size = value_at(&entry, exported[TYPE_SIZE], sizeof(uint64_t));
    for (size_t at = 0; at < ARRAY_LENGTH(wanted); at++) {
        if (wanted[at].field || !text_equals(wanted[at].type, type) || !size || size > sizeof(entry.bytes))
            continue;
        found[at] = (struct found_item){size, sizeof(uint64_t)};
        vm->library->positions_plus_one[at] = (uint16_t)(position + 1);
    }
    return *type;
}

static enum vm_status take_items(struct vm *vm, const struct found_item *found)
{
    uint32_t version;
    if (!found[0].width || !target_memory_read(vm->memory, found[0].value, &version, sizeof(version)))
        return VM_UNKNOWN_TABLES;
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

enum vm_status vm_load(struct vm *vm)
{
    const struct vm_library *library = vm->library;
    if (!library->has_exports)
        return VM_UNKNOWN_TABLES;
    uint64_t exported[EXPORTED_COUNT];
    for (size_t i = 0; i < EXPORTED_COUNT; i++)
        if (!target_memory_read(vm->memory, library->exported[i] + vm->bias, &exported[i], sizeof(*exported)))
            return VM_UNREADABLE;
    struct found_item found[ARRAY_LENGTH(wanted)] = {0};
    for (size_t at = 0; at < ARRAY_LENGTH(wanted); at++)
        if (library->positions_plus_one[at] && !found[at].width)
            (wanted[at].field ? read_field : read_size)(vm, exported, library->positions_plus_one[at] - 1U,
                                                        found);
    enum vm_status status = take_items(vm, found);
    if (status != VM_UNKNOWN_TABLES)
        return status;
    for (size_t i = 0; i < MAX_ENTRIES && read_field(vm, exported, i, found);)
        i++;
    for (size_t i = 0; i < MAX_ENTRIES && read_size(vm, exported, i, found);)
        i++;
    return take_items(vm, found);
}

static bool has_text(struct vm *vm, uint64_t address, const char *wanted_text)
{
    char text[NAME_BYTES];
    target_memory_text(vm->memory, address, text, sizeof(text));
    return text_equals(text, wanted_text);
}

static bool is_unload_counter(struct vm *vm, uint64_t entry)
{
    return has_text(vm, entry + vm_read_field(vm, entry, VM_COUNTER_NAME), "java.cls.unloadedClasses");
}

uint64_t vm_find_unload_counter(struct vm *vm)
{
    uint64_t start = vm_read_field(vm, 0, VM_COUNTERS), entry = start + vm->library->counter_offset;
    if (!start)
        return 0;
    if (!is_unload_counter(vm, entry)) {
        entry = start + vm_read_field(vm, start, VM_COUNTERS_FIRST);
        for (size_t i = 0; !is_unload_counter(vm, entry); i++) {
            uint64_t length = vm_read_field(vm, entry, VM_COUNTER_LENGTH);
            if (!length || i == MAX_ENTRIES)
                return 0;
            entry += length;
        }
        vm->library->counter_offset = entry - start;
    }
    return entry + vm_read_field(vm, entry, VM_COUNTER_DATA);
}

bool vm_records_all_scopes(struct vm *vm)
{
    uint64_t flags = vm_read_field(vm, 0, VM_FLAGS), count = vm_read_field(vm, 0, VM_FLAG_COUNT);
    count = count < MAX_ENTRIES ? count : MAX_ENTRIES;
    for (size_t i = 0; i < count; i++) {
        uint64_t position = (vm->library->flag_position + i) % count;
        uint64_t flag = flags + position * vm->items[VM_FLAG_BYTES];
        if (!has_text(vm, vm_read_field(vm, flag, VM_FLAG_NAME), "DebugNonSafepoints"))
            continue;
        vm->library->flag_position = position;
        uint8_t value;
        return target_memory_read(vm->memory, vm_read_field(vm, flag, VM_FLAG_ADDRESS), &value,
                                  sizeof(value)) &&
               value;
    }
    return false;
}
