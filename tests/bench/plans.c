/* Prints what the tuner chooses, without simulating: a line for each size, which choices.py scores. */
#include "base/text/suggest.h"
#include "collective/planner.h"

#include <stdio.h>
#include <string.h>

static bool print_plans(const nv_topology *topology, nv_collective collective, char *sizes, nv_error *error)
{
    nv_planner planner = {.paths = nv_paths_create(topology)};
    bool ok = true;
    for (char *size = strsep(&sizes, ","); ok && size; size = strsep(&sizes, ",")) {
        nv_plan plan;
        ok = nv_parse_size(size, &collective.size_bytes, error) &&
             nv_planner_plan(&planner, collective, &plan, error);
        if (ok) {
            printf("%s %s %u\n", nv_algo_names[plan.collective.algo], nv_proto_names[plan.collective.proto],
                   plan.communicator ? plan.communicator->channels : plan.channels);
            nv_plan_free(&plan);
        }
    }
    nv_planner_free(&planner);
    nv_paths_free(planner.paths);
    return ok;
}

int main(int count, char **words)
{
    if (count < 5) {
        fputs("usage: bench_plans TOPOLOGY COLLECTIVE GPUS SIZES [PATH=VALUE]...\n", stderr);
        return 2;
    }
    nv_error error = {0};
    nv_strings settings = {0};
    for (int i = 5; i < count; i++)
        nv_strings_add(&settings, words[i]);
    nv_topology *topology = nv_topology_load(words[1], &settings, &error);
    nv_indices gpus = {0};
    uint32_t kind = 0;
    bool ok = topology && nv_parse_choice(words[2], "collective", nv_collective_names, &kind, &error) &&
              nv_parse_indices(words[3], topology->gpu_count, &gpus, &error);
    for (uint32_t i = 0; ok && i < gpus.count; i++)
        gpus.items[i] = topology->gpus[gpus.items[i]];
    nv_collective collective = {.kind = kind, .devices = gpus.items, .rank_count = gpus.count};
    ok = ok && print_plans(topology, collective, words[4], &error);
    if (!ok)
        fprintf(stderr, "bench_plans: %s\n", error.message);
    free(gpus.items);
    nv_strings_free(&settings);
    nv_topology_free(topology);
    return ok ? 0 : 2;
}
