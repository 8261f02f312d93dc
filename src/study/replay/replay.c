/* Reads a trace, places its ranks and chooses the rate of compute that has no times. */
#include "study/replay/replay.h"

#include <string.h>

/* Assumed: large models sustain 40 to 60% of the peak. */
static const double USUAL_SHARE_OF_PEAK = 0.5;

static bool choose_rate(const nv_topology *topology, nv_replay *replay, double *tflops, nv_error *error)
{
    nv_job_trace *trace = &replay->trace;
    bool is_needed = false;
    for (uint32_t i = 0; i < trace->operations.count; i++)
        is_needed |=
            trace->operations.items[i].kind == NV_TRACE_COMPUTE && trace->operations.items[i].flops > 0;
    if (!is_needed && *tflops > 0)
        nv_strings_add(&trace->warnings, "--tflops has no effect: the trace gives the times of its compute");
    if (!is_needed || *tflops > 0)
        return true;
    *tflops = USUAL_SHARE_OF_PEAK * nv_device_at(topology, replay->gpus.items[0]).spec->pace.peak_tflops;
    NV_PUSH(trace->warnings,
            nv_format("the trace counts operations but has no times, so a GPU is taken to sustain "
                      "%.4g TFLOP/s, half its peak; --tflops changes that",
                      *tflops));
    return *tflops > 0 ||
           nv_fail(error, NV_BAD_INPUT, "%s: it counts operations but has no times; give --tflops",
                   trace->files.items[0].path);
}

/* The last part of a path. */
static char *name_of(const char *path)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end - 1);
    const char *start = slash ? slash + 1 : path;
    return nv_format("%.*s", (int)(path + end - start), start);
}

bool nv_replay_load(const nv_topology *topology, const nv_strings *paths, const nv_replay_request *request,
                    const nv_indices *gpus, uint32_t usual_count, nv_replay *replay, nv_error *error)
{
    *replay = (nv_replay){0};
    nv_trace_options options = {request->rank_count, request->element_bytes, usual_count};
    if (!nv_job_trace_read(paths, &options, &replay->trace, error))
        return false;
    if (replay->trace.rank_count > gpus->count)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: the job has %u ranks, but %s has only %u GPUs for it; choose a larger machine, "
                       "as with --set nodes=N",
                       paths->items[0], replay->trace.rank_count, topology->name, gpus->count);
    for (uint32_t rank = 0; rank < replay->trace.rank_count; rank++)
        NV_PUSH(replay->gpus, gpus->items[rank]);
    double tflops = request->tflops;
    if (!choose_rate(topology, replay, &tflops, error) ||
        !nv_trace_build(&replay->trace, &replay->gpus, tflops, &replay->built, error))
        return false;
    if (replay->built.rounds_sizes)
        nv_strings_add(
            &replay->trace.warnings,
            "the trace has too many different sizes to simulate each, so they are rounded by up to 3%");
    replay->job = (nv_job){.name = name_of(paths->items[0]), .graph = replay->built.graph};
    return true;
}

void nv_replay_free(nv_replay *replay)
{
    nv_job_trace_free(&replay->trace);
    nv_trace_graph_free(&replay->built);
    free(replay->gpus.items);
    free(replay->job.name);
    *replay = (nv_replay){0};
}

uint32_t nv_replay_step_count(const nv_replay *replay)
{
    uint32_t count = 1;
    for (uint32_t i = 0; i < replay->trace.files.count; i++)
        count = NV_MAX(count, replay->trace.files.items[i].step_count);
    return count;
}

const char *nv_replay_call_name(const nv_trace_operation *operation)
{
    if (operation->kind == NV_TRACE_COLLECTIVE)
        return nv_collective_names[operation->collective];
    return operation->kind == NV_TRACE_SEND ? "send" : "receive";
}
