#include "lib/unwind/runtime/v8/layout.h"

#define VERSION_PART(name) "_ZN2v88internal7Version6" name "_E"

/* The digits are from V8's table Bytecodes::kBytecodeSizes, which newer builds do not export. */
static const struct v8_version versions[] = {
    /* Node 18 */
    {10, 2, .function_shared = 24, .shared_middle = 8, .scope_flags_shift = 32, .bytecode_header = 56,
     .bytecode_positions = 32, .position_flag_bits = 1, .regexp_has_no_mark = true, .instructions = 128,
     .code_data = 16, .code_positions = 24, .code_size = 40, .data_literals = 2, .data_shared = 6,
     .data_inlinings = 7,
     .bytecode_sizes =
         "111112345562121111124422232221112333422442443443334444452333333333333333333333333222211122"
         "255456534555644553333333322221441241434233331113222222222222222222222242335211112112454412"
         "211111111111111111",
     .bytecode_operands =
         "000001234231010000013311121110000222311331331332223333331222222222222222222222222111100011"
         "144345423442322442222222211110220120222122220002111111111111111111111131224100001001343301"
         "100000000000000000"},
    /* Node 20 */
    {11, 3, .function_shared = 24, .shared_middle = 8, .scope_flags_shift = 32, .bytecode_header = 54,
     .bytecode_positions = 32, .position_flag_bits = 1, .instructions = 16, .code_is_apart = true,
     .code_data = 16, .code_positions = 24, .code_size = 56, .data_literals = 2, .data_shared = 6,
     .data_inlinings = 7,
     .bytecode_sizes =
         "111112345562121111124422232221112333422442443443334445453333333333333333333333332222111222"
         "455456534555644553333333322221541241434233331114222222222222222222222242335211112112454412"
         "211111111111111111",
     .bytecode_operands =
         "000001234231010000013311121110000222311331331332223333332222222222222222222222221111000111"
         "344345423442322442222222211110220120222122220003111111111111111111111131224100001001343301"
         "100000000000000000"},
    /* Node 22 */
    {12, 4, .function_shared = 32, .shared_middle = 8, .scope_flags_shift = 32, .bytecode_header = 64,
     .bytecode_positions = 24, .position_flag_bits = 1, .instructions = 32, .code_is_apart = true,
     .code_data = 8, .code_positions = 16, .code_size = 52, .data_literals = 2, .data_shared = 6,
     .data_inlinings = 7,
     .bytecode_sizes =
         "111112345562121111124422232221112333424224424434435334445453333333333333333333333332222111"
         "222455456534555644553333333331222115412414342333311142222222222222222222222423352111121124"
         "54412211111111111111111",
     .bytecode_operands =
         "000001234231010000013311121110000222313113313313324223333332222222222222222222222221111000"
         "111344345423442322442222222220111002201202221222200031111111111111111111111312241000010013"
         "43301100000000000000000"},
    /* Node 24 */
    {13,
     6,
     .function_shared = 32,
     .shared_middle = 16,
     .scope_starts_with_range = true,
     .bytecode_header = 64,
     .bytecode_positions = 24,
     .position_flag_bits = 1,
     .instructions = 32,
     .code_is_apart = true,
     .code_data = 8,
     .code_positions = 16,
     .code_size = 56,
     .data_literals = 3,
     .data_shared = 7,
     .data_inlinings = 8,
     .shared_is_wrapped = true,
     .maglev_lacks_positions = true,
     .bytecode_sizes =
         "111112345562121111124442222322211123334242244424443443533444545333333333333333333333333222"
         "211222245545653455564455333333333122211541241434233331114222222222242222222222224423521111"
         "2112454412211111111111111111",
     .bytecode_operands =
         "000001234231010000013331111211100002223131133313331332422333333222222222222222222222222111"
         "100111134434542344232244222222222011100220120222122220003111111111131111111111113312410000"
         "1001343301100000000000000000"},
    /* Node 26 */
    {14, 6, .function_shared = 32, .shared_middle = 16, .scope_starts_with_range = true,
     .bytecode_header = 64, .bytecode_positions = 24, .position_flag_bits = 2, .instructions = 32,
     .code_is_apart = true, .code_data = 8, .code_positions = 16, .code_size = 56, .data_literals = 3,
     .data_shared = 7, .data_inlinings = 8, .shared_is_wrapped = true,
     .bytecode_sizes =
         "111112345562121111124442222322211123334242244424443443533444545333333333333343333333333332"
         "222112222455456534555644553444444331222115412414342333331114222222222242222222222224423525"
         "11112112454412211111111111111111",
     .bytecode_operands =
         "000001234231010000013331111211100002223131133313331332422333333222222222222222222222222221"
         "111001111344345423442322442111111220111002201202221222220003111111111131111111111113312414"
         "00001001343301000000000000000000"},
};

const struct v8_version *v8_version_find(unsigned major, unsigned minor)
{
    for (size_t i = 0; i < ARRAY_LENGTH(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            return &versions[i];
    return NULL;
}

struct v8_watch v8_version_watch(const struct v8_version *version)
{
    return (struct v8_watch){.version = version->major,
                             .function_shared = version->function_shared,
                             .shared_middle = version->shared_middle,
                             .scope_flags_shift = version->scope_flags_shift,
                             .scope_variables = version->scope_starts_with_range ? 48 : 32};
}

/* Gives 0 if it is absent. */
static uint16_t constant(const struct elf_exports *exports, const char *name)
{
    Elf64_Sym symbol;
    uint16_t value = 0;
    if (elf_exports_find(exports, name, &symbol))
        elf_image_read(exports->image, symbol.st_value, &value, sizeof(value));
    return value;
}

bool v8_layout_find(const struct elf_exports *exports, struct v8_layout *layout)
{
    *layout = (struct v8_layout){0};
    uint16_t pointer_size = constant(exports, "v8dbg_TaggedSize");
    if (!pointer_size)
        return false;
    const struct v8_version *version =
        v8_version_find(constant(exports, VERSION_PART("major")), constant(exports, VERSION_PART("minor")));
    if (!version || pointer_size != sizeof(uint64_t))
        return true;
    struct v8_layout found = {
        .version = version,
        .watch = v8_version_watch(version),
        .scope_type = constant(exports, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"),
        .bytecode_type = constant(exports, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
        .interpreter_data_type = constant(exports, "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE"),
        .code_type = constant(exports, "v8dbg_type_Code__CODE_TYPE"),
        .instructions_type =
            constant(exports, version->code_is_apart ? "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE"
                                                     : "v8dbg_type_Code__CODE_TYPE"),
        .wasm_frame = constant(exports, "v8dbg_frametype_WasmFrame"),
        .regexp_frame = constant(exports, "v8dbg_frametype_IrregexpFrame"),
    };
    found.watch.shared_type = constant(exports, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
    found.watch.script_type = constant(exports, "v8dbg_type_Script__SCRIPT_TYPE");
    found.watch.debug_type = constant(exports, "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE");
    if (found.watch.shared_type && found.watch.script_type && found.scope_type && found.instructions_type &&
        constant(exports, "v8dbg_class_JSFunction__shared__SharedFunctionInfo") == version->function_shared)
        *layout = found;
    return true;
}
