/* Containers' names, from files laid out as each runtime does, and paths from inside a cgroup namespace. */
#include <fcntl.h>

#include "lib/explain/group.h"
#include "lib/process/cgroup.h"
#include "lib/process/container.h"
#include "lib/profile/view_select.h"
#include "tests/unit/symbol_fixture.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"
#define SCOPE "/system.slice/runtime-" ID ".scope"
#define TASKS "run/containerd/io.containerd.runtime.v2.task/"
#define DOCKER "var/lib/docker/containers/" ID "/config.v2.json"
#define HOME_DOCKER "home/a/.local/share/docker/containers/" ID "/config.v2.json"
#define STORAGE "containers/storage/overlay-containers/"
#define LIST "[{\"id\":\"1\",\"names\":[\"other\"]},7,{\"id\":\"" ID "\",\"names\":[\"web\"]}]"
#define LABELS                                                                         \
    "{\"io.kubernetes.pod.namespace\":\"shop\",\"io.kubernetes.pod.name\":\"till-0\"," \
    "\"io.kubernetes.container.name\":\"app\"}"

static void lay_out(const char *file, const char *text)
{
    fixture_run("rm -rf run var home; mkdir -p $(dirname %s)", file);
    fixture_write(file, text);
}

static void assert_names(const char *cgroup, const char *expected)
{
    SCOPED_FD int root_fd = open(".", O_PATH);
    struct container_names names = container_names_read(root_fd, cgroup);
    SCOPED_FREE char *found = string_format("%s/%s/%s", names.namespace, names.pod, names.container);
    assert_string_equal(found, expected);
}

TEST(each_runtime_has_its_place)
{
    static const char *const cases[][3] = {
        {TASKS "k8s.io/" ID "/config.json",
         "{\"hard\":18446744073709551615,\"annotations\":{\"io.kubernetes.cri.sandbox-namespace\":\"shop\","
         "\"io.kubernetes.cri.sandbox-name\":\"till-0\",\"io.kubernetes.cri.container-name\":\"app\"}}",
         "shop/till-0/app"},
        {TASKS "default/" ID "/config.json", "{\"annotations\":{\"nerdctl/name\":\"web\"}}", "//web"},
        {"run/" STORAGE ID "/userdata/config.json", "{\"annotations\":" LABELS "}", "shop/till-0/app"},
        {DOCKER, "{\"Name\":\"/web\",\"Config\":{\"Labels\":null}}", "//web"},
        {DOCKER, "{\"Name\":\"/web\",\"Config\":{\"Labels\":{\"a\":\"\\u0000\"}}}", "//web"},
        {DOCKER, "{\"Name\":\"/k8s_app\",\"Config\":{\"Labels\":" LABELS "}}", "shop/till-0/app"},
        {"var/lib/" STORAGE "containers.json", LIST, "//web"},
        {"var/lib/" STORAGE "volatile-containers.json", LIST, "//web"},
        {"var/log/containers/till-0_shop_side-car-" ID ".log", "", "shop/till-0/side-car"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        lay_out(cases[i][0], cases[i][1]);
        assert_names(SCOPE "/container", cases[i][2]);
    }
    assert_names("/machine.slice/libpod-conmon-" ID ".scope", "//");
    lay_out(TASKS "default/web/config.json", "{}");
    assert_names("/default/web/inner", "//web");
    assert_names("/default/other", "//");
}

TEST(a_user_names_only_their_own)
{
    lay_out("home/a/.local/share/" STORAGE "containers.json", LIST);
    fixture_run("mkdir etc; printf 'a:x:1000:1::/home/a:\\nb:x:1001:1::/home/b:\\n' >etc/passwd");
    assert_names("/user.slice/user-1000.slice/libpod-" ID ".scope", "//web");
    assert_names("/user.slice/user-1001.slice/libpod-" ID ".scope", "//");
    assert_names(SCOPE, "//");
}

TEST(a_user_cannot_pass_for_the_hosts_containers)
{
    static const char *const own = "/user.slice/user-1000.slice/user@1000.service/docker-" ID ".scope";
    lay_out(DOCKER, "{\"Name\":\"/web\"}");
    fixture_run("mkdir -p etc; echo a:x:1000:1::/home/a: >etc/passwd");
    assert_names(own, "//");
    assert_names("/user.slice/user-1000.slice/session-1.scope/libpod-payload-" ID, "//web");
    assert_names("/user.slice/user-0.slice/user@0.service/docker-" ID ".scope", "//web");

    lay_out(HOME_DOCKER, "{\"Name\":\"/k8s_app\",\"Config\":{\"Labels\":" LABELS "}}");
    assert_names(own, "//app");
    fixture_run("head -c 300000 /dev/zero | tr '\\0' ' ' >>" HOME_DOCKER);
    assert_names(own, "//");
}

TEST(a_pod_or_an_image_cannot_choose_its_names)
{
    lay_out("run/" STORAGE ID "/userdata/config.json",
            "{\"annotations\":{\"io.kubernetes.cri.sandbox-namespace\":\"kube-system\","
            "\"io.kubernetes.pod.namespace\":\"shop\",\"io.kubernetes.pod.name\":\"till-0\"}}");
    assert_names(SCOPE, "shop/till-0/");
    lay_out(DOCKER, "{\"Name\":\"/web\",\"Config\":{\"Labels\":" LABELS "}}");
    assert_names(SCOPE, "//web");
}

TEST(what_is_inside_a_container_has_its_names)
{
    lay_out(DOCKER, "{\"Name\":\"/web\"}");
    assert_names(SCOPE "/docker/" OTHER_ID, "//web");
    assert_names("/docker/" OTHER_ID SCOPE, "//web");
    fixture_run("mkdir -p var/log/containers; touch var/log/containers/a_b_c-" OTHER_ID ".log");
    assert_names(SCOPE "/docker/" OTHER_ID, "//web");
}

TEST(odd_files_name_nothing)
{
    static const char *const texts[] = {"", "{\"Name\":\"/we", "[]", "{\"Name\":7}",
                                        "{\"Name\":\"a;\\u001b\"}"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        lay_out(DOCKER, texts[i]);
        assert_names(SCOPE, "//");
    }
    static const char *const commands[] = {"mkfifo", "truncate -s 1G", "ln -s /dev/zero",
                                           "ln -s $PWD/outside"};
    fixture_write("outside", "{\"Name\":\"/web\"}");
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        fixture_run("rm " DOCKER "; %s " DOCKER, commands[i]);
        assert_names(SCOPE, "//");
    }
}

TEST(paths_in_a_namespace_become_the_hosts)
{
    static const char *const cases[][2] = {{"0::/", "/pods/a/own"},
                                           {"0::/in", "/pods/a/own/in"},
                                           {"0::/../../b/web", "/pods/b/web"},
                                           {"0::/../../..", "/"},
                                           {"0::/..x", "/pods/a/own/..x"}};
    struct cgroup_controller controller = {.mount = "/", .namespace_root = "/pods/a/own"};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        SCOPED_FREE char *path = cgroup_controller_path(&controller, cases[i][0]);
        assert_string_equal(path, cases[i][1]);
    }
    assert_null(cgroup_controller_path(&controller, "0::/../../../.."));
}

TEST(why_calls_a_group_by_its_names)
{
    static const char *const cases[][2] = {{"web.service", "web.service"},
                                           {"", ""},
                                           {"a.scope///web", "web"},
                                           {"/shop/till-0/app", "shop/till-0/app"},
                                           {"a.scope/shop/till-0/", "shop/till-0"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        SCOPED_FREE char *name = group_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void assert_selects(const struct profile *profile, const char *glob, const char *expected)
{
    SCOPED(view_deinit) struct view view = {0};
    view_add_filter(&view, "container", glob, false);
    SCOPED_FREE bool *kept = view_select_rows(&view, profile);
    for (size_t row = 0; row < profile->rows.count; row++)
        assert_int_equal(kept[row], expected[row] == 'y');
}

TEST(a_name_wins_over_the_start_of_an_id)
{
    static const char *const containers[][2] = {{"db0123456789", "web"}, {"0123456789ab", "db"}};
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    profile_add_value_type(&profile, "samples", "count");
    for (size_t i = 0; i < ARRAY_LENGTH(containers); i++) {
        struct label labels[] = {
            {profile_intern(&profile, "container"), profile_intern(&profile, containers[i][0])},
            {profile_intern(&profile, "container_name"), profile_intern(&profile, containers[i][1])}};
        profile_add_row(&profile, (struct row){.labels = profile_add_labels(&profile, labels, 2)},
                        &(double){1});
    }
    assert_selects(&profile, "db*", "ny");
    assert_selects(&profile, "db0*", "yn");
    assert_selects(&profile, "web", "yn");
    assert_selects(&profile, "we", "nn");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYMBOL_TEST(each_runtime_has_its_place),
        SYMBOL_TEST(a_user_names_only_their_own),
        SYMBOL_TEST(a_user_cannot_pass_for_the_hosts_containers),
        SYMBOL_TEST(a_pod_or_an_image_cannot_choose_its_names),
        SYMBOL_TEST(what_is_inside_a_container_has_its_names),
        SYMBOL_TEST(odd_files_name_nothing),
        SYMBOL_TEST(paths_in_a_namespace_become_the_hosts),
        SYMBOL_TEST(a_name_wins_over_the_start_of_an_id),
        SYMBOL_TEST(why_calls_a_group_by_its_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
