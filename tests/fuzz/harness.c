#include "fuzz/harness.h"

#include "base/text/file.h"
#include "base/units.h"
#include "collective/msccl/msccl.h"
#include "sim/faults/fault.h"
#include "study/check/check.h"
#include "study/measured/nccl_log.h"
#include "study/run/matrix.h"
#include "study/run/options.h"
#include "study/sweep/shard.h"
#include "study/sweep/sweep.h"
#include "topology/import/dump.h"
#include "topology/import/import.h"
#include "topology/import/matrix.h"
#include "workload/job.h"
#include "workload/trace/build.h"
#include "workload/training/config.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Inputs name other files. The linker sends every read through here, to keep it in the current folder. */
char *read_anywhere(const char *path, nv_error *error) __asm__("__real_nv_read_text");
char *read_confined(const char *path, nv_error *error) __asm__("__wrap_nv_read_text");

char *read_confined(const char *path, nv_error *error)
{
    if (*path != '/' && !strstr(path, ".."))
        return read_anywhere(path, error);
    nv_fail(error, NV_BAD_INPUT, "%s: outside the scratch folder", path);
    return NULL;
}

/* A refusal must blame the input and say why. Clears the error for the next call. */
static bool accepted(bool ok, nv_error *error)
{
    assert(ok || (error->status == NV_BAD_INPUT && error->message[0]));
    error->status = NV_OK;
    error->message[0] = '\0';
    return ok;
}

static const nv_topology *machine(void)
{
    static nv_topology *loaded;
    nv_error error;
    if (!loaded)
        loaded = nv_topology_load("dgx_h100", NULL, &error);
    assert(loaded);
    return loaded;
}

static void check_and_free(nv_topology *topology, nv_error *error)
{
    if (!accepted(topology, error))
        return;
    for (uint32_t i = 0; i < topology->link_count; i++)
        for (int end = 0; end < 2; end++)
            assert(nv_link_at(topology, i).ends[end] < topology->device_count);
    nv_topology_free(topology);
}

/* Encodings, JSON, the loader and its expressions. */
static void feed_topology(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    char *text = nv_decode_text(bytes, count, "input", &error);
    if (accepted(text, &error))
        check_and_free(nv_topology_parse(text, "input", NULL, &error), &error);
    free(text);
}

static void read_quantities(const char *text)
{
    static bool (*const readers[])(const char *, double *, nv_error *) = {
        nv_parse_number, nv_parse_long_time, nv_parse_gbs, nv_parse_gbps, nv_parse_percent, nv_parse_length};
    nv_error error = {0};
    double number = 0;
    for (size_t i = 0; i < NV_COUNT(readers); i++)
        if (accepted(readers[i](text, &number, &error), &error))
            assert(isfinite(number));
    uint64_t whole = 0, whole_again = 0;
    if (accepted(nv_parse_size(text, &whole, &error), &error))
        assert(nv_parse_size(nv_show_size(whole).text, &whole_again, &error) && whole_again == whole);
    int64_t time_ps = 0, again_ps = 0;
    if (accepted(nv_parse_time(text, &time_ps, &error), &error))
        assert(nv_parse_time(nv_show_exact_time(time_ps).text, &again_ps, &error) && again_ps == time_ps);
    accepted(nv_parse_count(text, 0, UINT64_MAX, &whole, &error), &error);
    nv_shard shard;
    accepted(nv_shard_parse(text, &shard, &error), &error);
}

static void read_faults(const nv_strings *specs)
{
    nv_error error = {0};
    nv_faults faults = {0};
    accepted(nv_faults_read(specs, machine(), &faults, &error), &error);
    nv_faults_free(&faults);
}

/* "KEY=VALUE" lines as the command line hands them over: a key that repeats makes a list. */
static cJSON *options_from(char *lines)
{
    cJSON *options = cJSON_CreateObject();
    while (lines) {
        char *value = strsep(&lines, "\n");
        const char *key = strsep(&value, "=");
        if (!value)
            continue;
        read_quantities(value);
        if (!nv_key_adds_up(key))
            nv_config_put(options, key, cJSON_CreateString(value));
        else
            nv_config_append(options, key, cJSON_CreateString(value));
    }
    return options;
}

static void read_sweep(char *study_path, const cJSON *options)
{
    nv_error error = {0};
    nv_sweep sweep;
    nv_sweep_request request = {.path = study_path, .kind = NV_NONE};
    cJSON *of_points = cJSON_Duplicate(options, true);
    cJSON_DeleteItemFromObjectCaseSensitive(of_points, "vary");
    accepted(nv_config_all(&(nv_config){.values = options}, "vary", &request.vary, &error), &error);
    if (accepted(nv_sweep_plan(&request, &(nv_config){.values = of_points}, &sweep, &error), &error))
        cJSON_Delete(nv_sweep_point_config(&sweep, sweep.point_count - 1));
    nv_sweep_free(&sweep);
    nv_strings_free(&request.vary);
    cJSON_Delete(of_points);
}

/* Units, --set, --fault, and the lists of --gpus, --sizes and --vary. */
static void feed_options(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    char *text = nv_format("%.*s", (int)count, (const char *)bytes);
    cJSON *options = options_from(text);
    read_sweep(NULL, options);
    nv_config_put(options, "topology", cJSON_CreateString("gh200_quad"));
    const nv_config config = {.values = options};
    nv_study *run = nv_study_create(&nv_run_command, &config, NULL, &error);
    if (accepted(run, &error) && run) {
        read_faults(&run->sim.faults);
        if (run->settings.count > 0)
            check_and_free(nv_topology_load(run->source, &run->settings, &error), &error);
    }
    nv_study_free(run);
    cJSON_Delete(options);
    free(text);
}

static void save_input(const uint8_t *bytes, size_t count)
{
    FILE *file = fopen(FUZZ_INPUT_FILE, "wb");
    assert(file);
    fwrite(bytes, 1, count, file);
    fclose(file);
}

/* The same bytes as a fault, study, job, model, result and matrix file. */
static void feed_documents(const uint8_t *bytes, size_t count)
{
    save_input(bytes, count);
    nv_error error = {0};
    cJSON *no_options = cJSON_CreateObject();

    nv_strings specs = {0};
    if (accepted(nv_fault_file_read(FUZZ_INPUT_FILE, &specs, &error), &error))
        read_faults(&specs);
    nv_strings_free(&specs);

    read_sweep(FUZZ_INPUT_FILE, no_options);

    nv_job job = {0};
    accepted(nv_job_load(FUZZ_INPUT_FILE, NULL, machine(), &job, &error), &error);
    nv_job_free(&job);
    accepted(nv_model_read_config(FUZZ_INPUT_FILE, &(nv_model){0}, &error), &error);

    nv_baseline baseline;
    accepted(nv_baseline_open(FUZZ_INPUT_FILE, &(nv_config){.values = no_options}, &baseline, &error),
             &error);
    nv_baseline_free(&baseline);

    double *weights = nv_matrix_read(FUZZ_INPUT_FILE, 3, &error);
    accepted(weights, &error);
    free(weights);
    cJSON_Delete(no_options);
}

/* The two readers of `import` alone, which run far more inputs a second than the whole of it. */
static void feed_smi(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    char *text = nv_format("%.*s", (int)count, (const char *)bytes);
    nv_smi_matrix matrix;
    if (accepted(nv_smi_matrix_parse(text, "input", &matrix, &error), &error))
        assert(matrix.gpu_count > 0 && matrix.gpu_count <= matrix.size);
    free(matrix.devices);
    free(matrix.cells);
    free(text);
}

static void feed_xml(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    char *text = nv_format("%.*s", (int)count, (const char *)bytes);
    nv_dump dump;
    if (accepted(nv_dump_parse(text, "input", 1, &dump, &error), &error))
        for (uint32_t i = 0; i < dump.nvlinks.count; i++)
            assert(dump.nvlinks.items[i].gpu < dump.devices.count);
    free(dump.devices.items);
    free(dump.nvlinks.items);
    free(text);
}

/* Tries each way of naming the GPU until one is accepted. */
static void feed_import(const uint8_t *bytes, size_t count)
{
    static const char *const gpus[] = {NULL, "h100", "v100"};
    nv_error error = {0};
    bool ok = false;
    for (size_t i = 0; !ok && i < NV_COUNT(gpus); i++) {
        nv_import result;
        ok = accepted(nv_import_text(nv_decode_text(bytes, count, "input", &error), "input",
                                     &(nv_import_options){.gpu = gpus[i]}, &result, &error),
                      &error);
        nv_import_free(&result);
    }
}

static void feed_log(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    nv_nccl_log *log = nv_nccl_log_parse(bytes, count, "input", &error);
    if (!accepted(log, &error))
        return;
    for (uint32_t i = 0; i < log->rows.count; i++)
        assert(isfinite(log->rows.items[i].time_us) && log->rows.items[i].time_us >= 0);
    for (uint32_t i = 0; i < log->tables.count; i++) {
        nv_nccl_run run = {NV_COLLECTIVE_COUNT, 0};
        nv_strings notes = {0};
        if (accepted(nv_nccl_identify(log, &log->tables.items[i], 8, &run, &notes, &error), &error))
            assert(run.collective < NV_COLLECTIVE_COUNT && run.rank_count > 0);
        nv_strings_free(&notes);
    }
    nv_nccl_log_free(log);
}

/* The reader, the data check, and the search for a deadlock with buffers that fill. */
static void feed_msccl(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    char *text = nv_format("%.*s", (int)count, (const char *)bytes);
    nv_msccl *algorithm = nv_msccl_parse(text, "input", &error);
    if (accepted(algorithm, &error)) {
        nv_indices order = {0};
        accepted(nv_msccl_verify(algorithm, &error), &error);
        accepted(nv_msccl_schedule(algorithm, (nv_msccl_buffering){2, 1, 2}, &order, &error), &error);
        free(order.items);
    }
    nv_msccl_free(algorithm);
    free(text);
}

/* Writes a file for each rank, cutting the bytes at the lines "NEXT FILE". */
static nv_strings save_ranks(const uint8_t *bytes, size_t count)
{
    static const char cut[] = "\nNEXT FILE\n";
    nv_strings paths = {0};
    for (size_t start = 0; paths.count == 0 || (start < count && paths.count < 4);) {
        const uint8_t *found = memmem(bytes + start, count - start, cut, strlen(cut));
        size_t end = found ? (size_t)(found - bytes) : count;
        char *path = nv_format("input.%u", paths.count);
        NV_PUSH(paths, path);
        save_input(bytes + start, end - start);
        rename(FUZZ_INPUT_FILE, path);
        start = end + strlen(cut);
    }
    return paths;
}

/* Content tells the formats apart, so their harnesses differ only in their seeds. */
static void feed_trace(const uint8_t *bytes, size_t count)
{
    nv_error error = {0};
    nv_strings paths = save_ranks(bytes, count);
    nv_job_trace trace;
    nv_trace_graph built = {0};
    nv_indices gpus = {0};
    bool ok =
        accepted(nv_job_trace_read(&paths, &(nv_trace_options){.gpu_count = 8}, &trace, &error), &error);
    for (uint32_t rank = 0; ok && rank < trace.rank_count; rank++)
        NV_PUSH(gpus, rank);
    ok = ok && accepted(nv_trace_build(&trace, &gpus, 1, &built, &error), &error);
    for (uint32_t i = 0; ok && i < trace.operations.count; i++)
        assert(built.ends[i] < built.graph.operations.count &&
               built.graph.operations.items[built.ends[i]].duration_ps >= 0);
    free(gpus.items);
    nv_trace_graph_free(&built);
    nv_job_trace_free(&trace);
    for (uint32_t i = 0; i < paths.count; i++)
        remove(paths.items[i]);
    nv_strings_free(&paths);
}

const fuzz_harness fuzz_harnesses[] = {
    {"log", feed_log},
    {"smi", feed_smi},
    {"xml", feed_xml},
    {"import", feed_import},
    {"topology", feed_topology},
    {"options", feed_options},
    {"documents", feed_documents},
    {"chakra", feed_trace},
    {"profile", feed_trace},
    {"aicb", feed_trace},
    {"msccl", feed_msccl},
    {0},
};
