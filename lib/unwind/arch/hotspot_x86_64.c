#include "lib/unwind/arch/hotspot.h"

#if defined(__x86_64__)

#include <string.h>

#define PUSH_RBP "\x55"
#define POP_RBP "\x5d"
#define RETURN "\xc3"
#define MOVE_RSP_TO_RBP "\x48\x8b\xec"
#define POLL_BEFORE_RETURN "\x49\x3b" /* cmp N(%r15),%rsp */
#define STARTS_WITH(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)
#define FIND(code, size, bytes) ((const uint8_t *)memmem(code, size, bytes, sizeof(bytes) - 1))

enum {
    RBX = 3,
    RDI = 5,
    R11 = 11,
    R13 = 13,
    ON_STACK = ARCH_SP,
    MAX_PROLOGUE = 512,
};

/* The interpreter's last instructions for a method, after its frame has gone. */
static const struct {
    const char *code;
    uint8_t return_address, stack_pointer; /* The registers that have the caller's. */
} exits[] = {
    {"\x41\x5d\x48\x8b\xe3", ON_STACK, RBX}, /* pop %r13; mov %rbx,%rsp */
    {"\x48\x8b\xe3", R13, RBX},
    {"\x41\xff\xe5", R13, ARCH_SP},      /* jmp *%r13 */
    {"\x41\x55\xc3", R13, ARCH_SP},      /* push %r13; ret */
    {"\x5f\x49\x8b\xe3", ON_STACK, R11}, /* pop %rdi; mov %r11,%rsp */
    {"\x49\x8b\xe3", RDI, R11},
    {"\xff\xe7", RDI, ARCH_SP}, /* jmp *%rdi */
};

static int32_t read_32(const uint8_t *code)
{
    int32_t value;
    memcpy(&value, code, sizeof(value));
    return value;
}

/* The N of sub $N,%rsp, or 0. */
static int32_t room_made(const uint8_t *code)
{
    return STARTS_WITH(code, "\x48\x83\xec")   ? code[3]
           : STARTS_WITH(code, "\x48\x81\xec") ? read_32(code + 3)
                                               : 0;
}

static bool is_return_poll(const uint8_t *code)
{
    return STARTS_WITH(code, POLL_BEFORE_RETURN) && (code[2] == 0x67 || code[2] == 0xa7);
}

/* mov %eax,-N(%rsp), which touches the stack ahead of the frame. */
static bool is_stack_bang(const uint8_t *code)
{
    return STARTS_WITH(code, "\x89\x84\x24") && read_32(code + 3) < 0;
}

/* mov %rbp,N(%rsp) */
static bool saves_frame_pointer(const uint8_t *code, int32_t offset)
{
    return (STARTS_WITH(code, "\x48\x89\x6c\x24") && code[4] == offset) ||
           (STARTS_WITH(code, "\x48\x89\xac\x24") && read_32(code + 4) == offset);
}

/* Looks only forwards, since the JVM writes a jump over the first instruction of code that it retires. */
enum hotspot_frame hotspot_compiled_frame(const uint8_t *code, size_t prologue_left, uint32_t frame_bytes)
{
    int32_t locals = (int32_t)frame_bytes - 16;
    if (is_stack_bang(code) || STARTS_WITH(code, PUSH_RBP) || room_made(code) == locals + 8 ||
        is_return_poll(code) || STARTS_WITH(code, RETURN) ||
        (STARTS_WITH(code, "\x0f\x87") && STARTS_WITH(code + 6, RETURN)))
        return HOTSPOT_FRAME_ABSENT;
    if (STARTS_WITH(code, MOVE_RSP_TO_RBP) || STARTS_WITH(code, POP_RBP) ||
        (locals && room_made(code) == locals))
        return HOTSPOT_FRAME_RECORD_ONLY;
    if (saves_frame_pointer(code, locals))
        return HOTSPOT_FRAME_UNSAVED;
    for (size_t at = 0; at < prologue_left && at < MAX_PROLOGUE; at++)
        if (room_made(code + at) && (room_made(code + at) == locals || room_made(code + at) == locals + 8))
            return HOTSPOT_FRAME_ABSENT;
    return HOTSPOT_FRAME_BUILT;
}

enum hotspot_frame hotspot_interpreter_frame(const uint8_t *code)
{
    for (size_t i = 0; i < sizeof(exits) / sizeof(*exits); i++)
        if (memcmp(code, exits[i].code, strlen(exits[i].code)) == 0)
            return HOTSPOT_FRAME_LEAVING + i;
    return hotspot_stub_frame(code);
}

enum hotspot_frame hotspot_stub_frame(const uint8_t *code)
{
    if (STARTS_WITH(code, PUSH_RBP MOVE_RSP_TO_RBP) || STARTS_WITH(code, RETURN))
        return HOTSPOT_FRAME_ABSENT;
    return STARTS_WITH(code, MOVE_RSP_TO_RBP) ? HOTSPOT_FRAME_RECORD_ONLY : HOTSPOT_FRAME_BUILT;
}

enum hotspot_frame hotspot_adapter_frame(const uint8_t *code, size_t size)
{
    const uint8_t *end = FIND(code, size, "\xff\xe1"); /* jmp *%rcx */
    size = end ? (size_t)(end - code) : 0;
    /* mov %rsp,%r13, or in later versions lea 8(%rsp),%r13 */
    bool is_set = end && !FIND(code, size, "\x4c\x8b\xec") && !FIND(code, size, "\x4c\x8d\x6c\x24\x08");
    return is_set ? HOTSPOT_FRAME_ENTERING : HOTSPOT_FRAME_ABSENT;
}

void hotspot_leave_interpreter(enum hotspot_frame frame, const struct registers *registers, uint64_t *pc,
                               uint64_t *stack_pointer)
{
    if (frame < HOTSPOT_FRAME_LEAVING)
        return;
    size_t i = frame - HOTSPOT_FRAME_LEAVING;
    if (exits[i].return_address != ON_STACK)
        *pc = registers->values[exits[i].return_address];
    *stack_pointer = registers->values[exits[i].stack_pointer];
}

size_t hotspot_find_interpreter_prologue(const uint8_t *code, size_t size)
{
    const uint8_t *found = FIND(code, size, "\x50" PUSH_RBP MOVE_RSP_TO_RBP); /* After push %rax. */
    return found ? (size_t)(found - code) + 1 : size;
}

bool hotspot_has_return(const uint8_t *code, size_t size)
{
    return FIND(code, size, POP_RBP POLL_BEFORE_RETURN "\x67") ||
           FIND(code, size, POP_RBP POLL_BEFORE_RETURN "\xa7");
}

bool hotspot_call_before(const uint8_t *code, uint64_t pc, uint64_t *callee)
{
    /* movabs $CALLEE,%r10; call *%r10 */
    if (STARTS_WITH(code, "\x49\xba") && STARTS_WITH(code + 10, "\x41\xff\xd2")) {
        memcpy(callee, code + 2, sizeof(*callee));
        return true;
    }
    struct code_window window = {0};
    int64_t distance;
    memcpy(window.before, code + HOTSPOT_CALL_BYTES - ARCH_CODE_BEFORE, ARCH_CODE_BEFORE);
    enum call_kind call = arch_call_before(&window, &distance);
    if (call == CALL_DIRECT)
        *callee = pc + (uint64_t)distance;
    return call != CALL_NONE;
}

#endif
