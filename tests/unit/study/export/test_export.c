/* SimGrid itself loads each exported platform. It allows one a process, so each load has its own. */
#include "support/graphs.h"

#include "study/export/export.h"

#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *machine, *setting, *to;
    double rate_gbs;
} routes[] = {
    {"dgx1_v100", NULL, "gpu4", 50},
    {"dgx2", NULL, "gpu15", 150},
    {"dgx_a100", NULL, "gpu1", 300}, /* not through the PCIe switch that they share */
    {"dgx_h100", "gpu0/link0.lane_gbps=50", "gpu7", 437.5},
    {"dgx_gh200", NULL, "gpu255", 450},
    {"gh200_quad", NULL, "gpu3", 150},
    {"vera_rubin_nvl72", NULL, "gpu71", 1800},
    {"pcie_8gpu", NULL, "gpu7", 40},
    {"superpod_a100", NULL, "gpu255", 25},
    {"superpod_h100_nvlink", NULL, "gpu255", 450},
    {"cluster_h100_ib", "gpudirect.rdma=off", "gpu127", 50},
    {"superpod_a100", "nodes=40", "gpu1", 300},
    {"superpod_a100", "nodes=40", "gpu312", 25},
    {"cluster_h100_roce", NULL, "gpu127", 63.015},
};

typedef struct {
    size_t hosts;
    double rate_gbs, latency_s;
} finding;

static finding ask_simgrid(const char *path, const char *to)
{
    char *arguments[] = {nv_strdup("test"), nv_strdup("--log=root.thres:error"), NULL};
    int count = 2;
    simgrid_init(&count, arguments);
    simgrid_load_platform(path);
    simgrid_run(); /* works out the routes of a large machine */
    sg_host_t source = sg_host_by_name("gpu0");
    sg_host_t target = sg_host_by_name(to);
    return (finding){sg_host_count(), sg_host_get_route_bandwidth(source, target) / 1e9,
                     sg_host_get_route_latency(source, target)};
}

static finding load_in_simgrid(const nv_text *platform, const char *to)
{
    char path[] = "/tmp/nvsim-platform-XXXXXX";
    int file = mkstemp(path);
    int answer[2];
    finding found = {0};
    ck_assert(file >= 0 && write(file, platform->chars, platform->length) == (ssize_t)platform->length);
    ck_assert(close(file) == 0 && pipe(answer) == 0);
    pid_t child = fork();
    if (child == 0) {
        found = ask_simgrid(path, to);
        _exit(write(answer[1], &found, sizeof found) != sizeof found);
    }
    close(answer[1]);
    ssize_t received = read(answer[0], &found, sizeof found);
    close(answer[0]);
    waitpid(child, NULL, 0);
    unlink(path);
    ck_assert_int_eq(received, sizeof found);
    return found;
}

START_TEST(simgrid_finds_the_rate_and_latency_of_the_path)
{
    machine opened = open_machine(routes[_i].machine, routes[_i].setting);
    nv_text platform = {0};
    nv_export_simgrid(&platform, opened.topology);
    finding found = load_in_simgrid(&platform, routes[_i].to);

    nv_path_request request =
        nv_path_between(device_named(opened, "gpu0"), device_named(opened, routes[_i].to));
    nv_path path;
    nv_error error;
    ck_assert(nv_paths_find(opened.paths, &request, &path, &error));
    ck_assert_uint_eq(found.hosts, opened.topology->gpu_count);
    assert_near(found.rate_gbs, routes[_i].rate_gbs, 1e-3);
    assert_near(found.latency_s * 1e12, path.latency_ps, 1e-6);
    nv_text_free(&platform);
    close_machine(opened);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, simgrid_finds_the_rate_and_latency_of_the_path, 0, NV_COUNT(routes));
}
