#include "lib/source/bpf/kernel_version.h"

#include "lib/base/memory.h"
#include "tests/unit/check.h"

static struct error *check(const char *release, const char *build, const char *signature)
{
    return kernel_version_check_atomic_reads(kernel_version_parse(release, build, signature), "it");
}

TEST(only_the_releases_between_the_bug_and_its_fixes_are_refused)
{
    static const char *const unsafe[] = {"5.19.0", "5.19.17",         "6.0.19",       "6.1",
                                         "6.1.35", "6.2.16-300.fc38", "6.3.9-arch1-1"};
    static const char *const safe[] = {"4.19.0", "5.15.160", "5.18.19", "6.1.36", "6.1.100+",
                                       "6.3.10", "6.4.0",    "6.12.1",  "7.0.0",  ""};
    for (size_t i = 0; i < ARRAY_LENGTH(unsafe); i++)
        assert_fails_with(check(unsafe[i], "#1 SMP", ""), "can lock up");
    for (size_t i = 0; i < ARRAY_LENGTH(safe); i++)
        assert_succeeds(check(safe[i], "#1 SMP", ""));
}

TEST(debian_has_the_patch_level_in_its_build)
{
    assert_fails_with(check("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", ""),
                      "6.1.27");
    assert_succeeds(check("6.1.0-50-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.176-1 (2026-07-02)", ""));
    assert_succeeds(check("6.1.0-0.deb11.11-amd64", "#1 SMP Debian 6.1.38-4~bpo11+1 (2023-08-08)", ""));
    assert_succeeds(check("6.1.0-rpi4-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.54-1+rpt2 (2023-10-05)", ""));
    assert_fails_with(check("6.1.0-50-custom", "#1 SMP Debian 12.2.99", ""), "6.1.0");
}

TEST(ubuntu_has_it_in_its_signature)
{
    assert_fails_with(check("6.1.0-1014-oem", "#14-Ubuntu SMP", "Ubuntu 6.1.0-1014.14-oem 6.1.29\n"),
                      "6.1.29");
    assert_succeeds(check("6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.73\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_releases_between_the_bug_and_its_fixes_are_refused),
        cmocka_unit_test(debian_has_the_patch_level_in_its_build),
        cmocka_unit_test(ubuntu_has_it_in_its_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
