#include "lib/source/bpf/probe_site.h"

#include <sys/mman.h>

#include "lib/base/scope.h"
#include "tests/unit/check.h"

#define ENDBR "\xf3\x0f\x1e\xfa"
#define TEST_RDI "\x48\x85\xff"
#define SITE(code) site(code, sizeof(code) - 1)

static size_t site(const char *code, size_t size)
{
    SCOPED_FD int fd = memfd_create("code", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, 4096), 0);
    assert_int_equal(pwrite(fd, code, size, 100), size);
    return probe_site_offset(fd, 100);
}

static void a_probe_moves_to_the_first_push_or_jump(void **state)
{
    (void)state;
    assert_int_equal(SITE("\x41\x54"), 0);
    assert_int_equal(SITE(ENDBR "\x55"), 4);
    assert_int_equal(SITE(ENDBR TEST_RDI "\x0f\x84"), 7);
    assert_int_equal(SITE("\x48\x81\xff\x00\x10\x00\x00\x77"), 7);
}

static void a_probe_never_passes_an_unknown_instruction(void **state)
{
    (void)state;
    assert_int_equal(SITE(ENDBR "\x48\x83\xec\x08\x55"), 0); /* sub $8,%rsp */
    assert_int_equal(SITE("\x48\x89\xf7\xe9"), 0);           /* mov %rsi,%rdi */
    assert_int_equal(SITE(TEST_RDI "\x41\x5c"), 0);          /* pop %r12 */
    assert_int_equal(SITE(ENDBR ENDBR ENDBR ENDBR ENDBR ENDBR ENDBR ENDBR ENDBR ENDBR ENDBR "\x55"), 0);
    assert_int_equal(probe_site_offset(-1, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_moves_to_the_first_push_or_jump),
        cmocka_unit_test(a_probe_never_passes_an_unknown_instruction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
