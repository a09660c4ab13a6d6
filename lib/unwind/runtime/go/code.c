#include "lib/unwind/runtime/go/code.h"

#include "lib/base/scope.h"
#include "lib/base/text.h"

enum {
    LARGEST_READ = 256 << 10,
    MAX_SIBLING_CLOSURES = 32,
};

static const struct {
    const char *name;
    enum go_role role;
} special_functions[] = {
    /* These leave the goroutine for good: another thread may already be running it, or moving its stack. */
    {"runtime.mcall", GO_OUTERMOST},
    {"runtime.morestack", GO_OUTERMOST},
    {"gogo", GO_OUTERMOST},
    {"runtime.asmcgocall", GO_CALLS_C},
    {"runtime.cgocallback", GO_CALLED_FROM_C},
    {"runtime.systemstack_switch", GO_SUSPENDED},
    {"runtime.asyncPreempt", GO_INJECTED},
    {"runtime.sigpanic", GO_INJECTED},
    {"runtime.sigpanic0", GO_INJECTED},
    {"runtime.sigtramp", GO_SIGNAL_HANDLER},
    {"runtime.sigreturn", GO_SIGNAL_RETURN},
    {"runtime.sigreturn__sigaction", GO_SIGNAL_RETURN},
};

static enum go_role role_of(const char *name, const struct go_function *function)
{
    for (size_t i = 0; i < ARRAY_LENGTH(special_functions); i++)
        if (text_equals(name, special_functions[i].name))
            return special_functions[i].role;
    if (function->flags & GO_FUNCTION_IS_OUTERMOST)
        return GO_OUTERMOST;
    return function->flags & GO_FUNCTION_SETS_STACK ? GO_SWITCHES_STACK : GO_ORDINARY;
}

/* Assembly functions that Go code may call indirectly have a wrapper of the same name. */
static bool is_wrapper(enum go_role role, const struct go_function *function)
{
    return (role == GO_CALLS_C || role == GO_CALLED_FROM_C) && !(function->flags & GO_FUNCTION_IS_ASSEMBLY);
}

static bool has_false_record(const struct go_table *table, const char *name,
                             const struct go_function *function)
{
    if (!text_equals(name, "crosscall2"))
        return false;
    struct code_scan scan;
    SCOPED_FREE void *bytes = go_code_read(table->image, function->start, function->end, &scan);
    return arch_go_makes_two_records(&scan);
}

struct go_facts go_code_facts(const struct go_table *table, uint64_t address)
{
    struct go_function function;
    int32_t depth =
        go_table_find(table, address, &function) ? go_function_depth(table, &function, address) : -1;
    if (depth < 0 || depth > INT32_MAX / 2)
        return (struct go_facts){.role = GO_FOREIGN};
    char name[GO_NAME_MAX];
    go_function_name(table, &function, name);
    enum go_role role = role_of(name, &function);
    return (struct go_facts){function.start, depth, is_wrapper(role, &function) ? GO_ORDINARY : role,
                             has_false_record(table, name, &function)};
}

void *go_code_read(const struct elf_image *image, uint64_t start, uint64_t end, struct code_scan *scan)
{
    size_t size = end - start < LARGEST_READ ? end - start : LARGEST_READ;
    uint8_t *bytes = memory_resize(NULL, size + 1, 1);
    *scan = (struct code_scan){start, bytes, elf_image_read(image, start, bytes, size), 0};
    return bytes;
}

uint64_t go_code_find_call(const struct go_table *table, uint64_t caller, uint64_t callee)
{
    struct go_function function;
    if (!go_table_find(table, caller, &function))
        return 0;
    struct code_scan scan;
    SCOPED_FREE void *bytes = go_code_read(table->image, function.start, function.end, &scan);
    uint64_t found = 0;
    for (uint64_t return_address, target; arch_go_next_call(&scan, &return_address, &target);)
        if (target == callee)
            found = found ? function.start : return_address - 1;
    return found;
}

/* A closure is named after its parent, and the linker puts it soon after that. */
uint64_t go_code_closure_parent(const struct go_table *table, uint64_t address)
{
    struct go_function function;
    char closure[GO_NAME_MAX], name[GO_NAME_MAX];
    if (!go_table_find(table, address, &function) || !go_function_name(table, &function, closure))
        return 0;
    for (int i = 0; i < MAX_SIBLING_CLOSURES && go_table_function_at(table, function.position - 1, &function);
         i++)
        if (go_function_name(table, &function, name) && text_starts_with(closure, name) &&
            closure[strlen(name)] == '.')
            return function.start;
    return 0;
}
