/* Builds small binaries in a scratch folder, and asks a symbolizer about them. */
#pragma once

#include "lib/base/scope.h"
#include "symbolize/symbolizer.h"
#include "tests/unit/check.h"

/* cmocka's setup and teardown. Between them, the scratch folder is the working directory. */
int symbol_fixture_enter(void **state);
int symbol_fixture_leave(void **state);

#define SYMBOL_TEST(name) cmocka_unit_test_setup_teardown(name, symbol_fixture_enter, symbol_fixture_leave)

/* Runs a shell command that must succeed. */
PRINTF_LIKE(1) void fixture_run(const char *format, ...);
void fixture_write(const char *path, const char *text);

/* Returns the hex number that a shell command prints first. */
PRINTF_LIKE(1) uint64_t fixture_number(const char *format, ...);

/* The address of a symbol, according to nm. */
uint64_t fixture_symbol(const char *path, const char *name);

struct symbolizer *fixture_symbolizer(struct symbolizer_options options);
void fixture_release(struct symbolizer **symbolizer);

/* Declares `symbolizer`, with those options, for the rest of the scope. */
#define SYMBOLIZER(...)     \
    SCOPED(fixture_release) \
    struct symbolizer *symbolizer = fixture_symbolizer((struct symbolizer_options){__VA_ARGS__})

struct naming_result {
    char stack[1024]; /* Outermost first, joined by ';', with _[i] after inlined frames. */
    char module[256]; /* These three are the innermost frame's. */
    char file[256];
    uint32_t line;
    uint64_t nameless;
    char notes[2048]; /* A line for each: "SUBJECT: CAUSE. REMEDY". */
};

/* Each names a profile of three samples at one address. */
struct naming_result fixture_name_with(struct symbolizer *symbolizer, const char *path, const char *build_id,
                                       struct module_files files, uint64_t address);
struct naming_result fixture_name(struct symbolizer *symbolizer, const char *path, uint64_t address);
struct naming_result fixture_name_kernel(struct symbolizer *symbolizer, uint64_t address,
                                         const struct kernel_symbol *announced);

#define assert_named(result, expected)                \
    do {                                              \
        struct naming_result result_ = (result);      \
        assert_string_equal(result_.stack, expected); \
    } while (0)
