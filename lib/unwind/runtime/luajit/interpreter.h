/*
 * LuaJIT's interpreter is one stretch of assembly with one unwind entry, which gives it away in any
 * file, stripped or not. No version number says where a build keeps its state, but that code does.
 */
#pragma once

#include "lib/unwind/runtime/luajit/bpf/types.h"
#include "lib/unwind/runtime/runtime.h"

struct lua_interpreter {
    uint64_t module; /* Its serial. */
    uint64_t start, size;
    bool is_luajit;
    bool is_supported; /* Otherwise the rest is not known. */
    struct lua_layout layout;
    uint32_t registry;
};

/* Whether code with this rule may be the interpreter. It is cheap, and no compiler's frame passes. */
bool lua_interpreter_has_rule(const struct rule *rule);

/* The ELF address of code in @module that has such a rule and the interpreter's size, or 0. */
uint64_t lua_interpreter_search(struct rule_cache *rules, const struct module *module);

/* Examines the code around the ELF @address, which has such a rule. The result has an ELF address too. */
struct lua_interpreter lua_interpreter_examine(struct rule_cache *rules, const struct module *module,
                                               uint64_t address);

static inline bool lua_interpreter_holds(const struct lua_interpreter *interpreter, uint64_t address)
{
    return address - interpreter->start < interpreter->size;
}
