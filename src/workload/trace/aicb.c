/* Reads an AICB or SimAI workload. Every rank does the same, so it becomes rank 0's file. Ranks are numbered
 * as in Megatron: tensor neighbours first, then experts, their replicas, and last the pipeline's stages. */
#include "base/text/lines.h"
#include "base/units.h"
#include "workload/trace/reader.h"

#include <inttypes.h>
#include <string.h>

enum {
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    PASS_COUNT
};
enum {
    TENSOR,
    EXPERT,
    PIPELINE,
    MICRO_BATCHES,
    GPUS,
    PIPELINE_BYTES,
    CHECKPOINTS,
    KEY_COUNT
};
enum {
    GROUP_TENSOR,
    GROUP_DATA,
    GROUP_EXPERT,
    GROUP_REPLICAS,
    GROUP_PIPELINE,
    GROUP_COUNT
};
enum {
    ROW_FIELDS = 12,
    FIELDS_OF_A_PASS = 3,
    FIRST_PASS_FIELD = 2
};

static const char *const keys[] = {
    "model_parallel_NPU_group", "ep", "pp", "ga", "all_gpus", "pp_comm", "checkpoints"};

typedef struct {
    int64_t compute_ps;
    nv_collective_kind collective; /* NV_COLLECTIVE_COUNT for none */
    uint32_t group;                /* a GROUP_ constant */
    uint64_t size_bytes;
} pass;

typedef struct {
    uint32_t name;
    pass passes[PASS_COUNT];
    int64_t update_ps;
} row;

typedef struct {
    nv_trace_reader *reader;
    nv_error *error;
    uint64_t header[KEY_COUNT];
    uint64_t stated_rows;
    NV_ARRAY(row) rows;
    uint32_t groups[GROUP_COUNT];
    uint32_t main_stream, side_stream;
    uint32_t last, last_beside; /* the latest operation of each stream */
} aicb_file;

/* ---- The text ---- */

static bool read_whole(const char *word, const char *what, uint64_t *number, nv_error *error)
{
    return nv_word_count(word, number) ||
           nv_fail(error, NV_BAD_INPUT, "%s is '%.40s'; expected a whole number", what, word);
}

/* AICB writes 1 where it has no time. */
static bool read_time(const char *word, int64_t *time_ps, nv_error *error)
{
    double time_ns = 0;
    const char *end = NULL;
    if (!nv_scan_number(word, &time_ns, &end) || *end)
        return nv_fail(error, NV_BAD_INPUT, "a time is '%.40s'; expected a number of nanoseconds", word);
    return nv_reader_time(time_ns == 1 ? 0 : time_ns / 1000, time_ps, error);
}

static bool read_header(aicb_file *file, const nv_line_words *words)
{
    for (uint32_t i = 1; i < words->count; i++) {
        for (uint32_t key = 0; key < KEY_COUNT; key++) {
            if (strcmp(words->items[i], keys[key]) != 0)
                continue;
            char *value = i + 1 < words->count ? words->items[i + 1] : words->items[i] + strlen(keys[key]);
            char *point = strchr(value, '.');
            if (point && strcmp(point, ".0") == 0) /* as Python prints a quotient */
                *point = '\0';
            if (!read_whole(value, keys[key], &file->header[key], file->error))
                return false;
            if (key <= GPUS && (file->header[key] == 0 || file->header[key] > NV_MAX_GPUS))
                return nv_fail(file->error, NV_BAD_INPUT, "%s is %s; expected 1 to %d", keys[key], value,
                               NV_MAX_GPUS);
        }
    }
    return true;
}

static bool read_pass(char *const *words, uint32_t which, pass *read, nv_error *error)
{
    static const char *const kinds[] = {"NONE",     "ALLREDUCE", "ALLGATHER", "REDUCESCATTER",
                                        "ALLTOALL", "BROADCAST", "REDUCE",    NULL};
    char *suffix = strchrnul(words[1], '_');
    read->group = strcmp(suffix, "_EP") == 0      ? GROUP_EXPERT
                  : strcmp(suffix, "_DP_EP") == 0 ? GROUP_REPLICAS
                  : which == WEIGHT_GRADIENT      ? GROUP_DATA
                                                  : GROUP_TENSOR;
    if (read->group >= GROUP_EXPERT)
        *suffix = '\0';
    if (!nv_is_among(words[1], kinds))
        return nv_fail(
            error, NV_BAD_INPUT,
            "unknown collective '%.40s'; expected NONE, ALLREDUCE, ALLGATHER, REDUCESCATTER, ALLTOALL, "
            "BROADCAST or REDUCE, alone or with _EP or _DP_EP",
            words[1]);
    read->collective = nv_reader_collective(words[1]);
    return read_time(words[0], &read->compute_ps, error) &&
           read_whole(words[2], "a size", &read->size_bytes, error) &&
           nv_reader_size((double)read->size_bytes, &read->size_bytes, error);
}

static bool read_row(aicb_file *file, const nv_line_words *words)
{
    if (words->count != ROW_FIELDS)
        return nv_fail(file->error, NV_BAD_INPUT, "the row has %u fields, not %d", words->count, ROW_FIELDS);
    if (strcmp(words->items[1], "-1") != 0)
        return nv_fail(file->error, NV_BAD_INPUT, "the row's dependency is '%.40s'; only -1 has a meaning",
                       words->items[1]);
    row read = {.name = nv_reader_name(file->reader, words->items[0], strlen(words->items[0]))};
    for (uint32_t which = 0; which < PASS_COUNT; which++)
        if (!read_pass(&words->items[FIRST_PASS_FIELD + FIELDS_OF_A_PASS * which], which, &read.passes[which],
                       file->error))
            return false;
    if (!read_time(words->items[ROW_FIELDS - 1], &read.update_ps, file->error))
        return false;
    NV_PUSH(file->rows, read);
    return true;
}

static bool read_lines(aicb_file *file, const char *path, const char *text)
{
    nv_lines *lines = NV_NEW(nv_lines, 1);
    lines->next = text;
    nv_line_words words = {0};
    bool ok = true;
    for (uint32_t seen = 0; ok && nv_lines_next(lines); seen += words.count > 0) {
        nv_split_words(lines->line, seen == 0 ? " :" : " ", &words);
        if (words.count > 0 && seen == 0)
            ok = read_header(file, &words);
        else if (words.count == 1 && seen == 1)
            ok = read_whole(words.items[0], "the number of rows", &file->stated_rows, file->error);
        else if (words.count > 0)
            ok = read_row(file, &words);
        if (!ok)
            nv_fail_in(file->error, "%s:%u", path, lines->number);
    }
    free((void *)words.items);
    free(lines);
    return ok;
}

/* ---- The operations ---- */

static uint32_t add_group(aicb_file *file, const char *name, uint64_t size, uint64_t stride)
{
    nv_indices ranks = {0};
    for (uint64_t i = 0; i < size; i++)
        NV_PUSH(ranks, (uint32_t)(i * stride));
    uint32_t group = nv_reader_group(file->reader, name, &ranks);
    free(ranks.items);
    return group;
}

static bool add_groups(aicb_file *file)
{
    const nv_trace_options *options = &file->reader->options;
    uint64_t tensor = file->header[TENSOR], expert = file->header[EXPERT], stages = file->header[PIPELINE];
    uint64_t gpus = file->header[GPUS]    ? file->header[GPUS]
                    : options->rank_count ? options->rank_count
                                          : options->gpu_count;
    if (gpus == 0)
        return nv_fail(file->error, NV_BAD_INPUT,
                       "it has no all_gpus, so it does not say how many GPUs the job has; give -g N");
    if (!nv_reader_set_rank_count(file->reader, gpus, file->error))
        return false;
    if (gpus % (tensor * expert * stages) != 0)
        return nv_fail(file->error, NV_BAD_INPUT,
                       "%" PRIu64 " GPUs are not a multiple of tensor %" PRIu64 " x expert %" PRIu64
                       " x pipeline %" PRIu64,
                       gpus, tensor, expert, stages);
    uint64_t data = gpus / tensor / stages;
    file->groups[GROUP_TENSOR] = add_group(file, "tensor", tensor, 1);
    file->groups[GROUP_DATA] = add_group(file, "data", data, tensor);
    file->groups[GROUP_EXPERT] = add_group(file, "expert", expert, tensor);
    file->groups[GROUP_REPLICAS] = add_group(file, "expert replicas", data / expert, tensor * expert);
    file->groups[GROUP_PIPELINE] = add_group(file, "pipeline", stages, tensor * data);
    return true;
}

/* An operation `beside` the main stream follows it, but does not hold it up. */
static bool add(aicb_file *file, nv_trace_operation operation, bool beside)
{
    nv_job_trace *trace = file->reader->trace;
    NV_PUSH(trace->dependencies, file->last);
    if (beside)
        NV_PUSH(trace->dependencies, file->last_beside);
    *(beside ? &file->last_beside : &file->last) = trace->operations.count;
    operation.stream = beside ? file->side_stream : file->main_stream;
    operation.tag = NV_NONE;
    return nv_reader_add(file->reader, operation, file->error);
}

static bool add_pass(aicb_file *file, const row *of, uint32_t which)
{
    const pass *step = &of->passes[which];
    bool beside = which == WEIGHT_GRADIENT, calls = step->collective != NV_COLLECTIVE_COUNT;
    nv_trace_operation compute = {
        .kind = NV_TRACE_COMPUTE, .name = of->name, .duration_ps = step->compute_ps};
    nv_trace_operation call = {NV_TRACE_COLLECTIVE, step->collective, .name = of->name,
                               .group = file->groups[step->group], .size_bytes = step->size_bytes};
    nv_trace_operation update = {.kind = NV_TRACE_COMPUTE, .name = of->name, .duration_ps = of->update_ps};
    return (step->compute_ps == 0 || add(file, compute, false)) && (!calls || add(file, call, beside)) &&
           (!calls || !beside || of->update_ps == 0 || add(file, update, true));
}

/* The file has no rows for a pipeline's transfers. Each micro-batch gets one in each direction, spread evenly
 * over the rows. */
static bool add_transfers(aicb_file *file, uint64_t rows_done)
{
    uint64_t batches =
        file->header[PIPELINE] > 1 && file->header[PIPELINE_BYTES] > 0 ? file->header[MICRO_BATCHES] : 0;
    nv_trace_operation transfer = {NV_TRACE_COLLECTIVE, NV_SENDRECV,
                                   .name = nv_reader_name(file->reader, "pp_comm", strlen("pp_comm")),
                                   .group = file->groups[GROUP_PIPELINE]};
    bool ok = nv_reader_size((double)file->header[PIPELINE_BYTES], &transfer.size_bytes, file->error);
    for (uint64_t i = (rows_done - 1) * batches / file->rows.count;
         ok && i < rows_done * batches / file->rows.count; i++)
        ok = add(file, transfer, false);
    return ok;
}

static void warn(const aicb_file *file, const char *path)
{
    nv_strings *warnings = &file->reader->trace->warnings;
    if (file->stated_rows != file->rows.count)
        NV_PUSH(*warnings, nv_format("%s says that it has %" PRIu64 " rows, but has %u, which are replayed",
                                     path, file->stated_rows, file->rows.count));
    if (file->header[PIPELINE] > 1)
        NV_PUSH(*warnings,
                nv_format("an AICB file describes one stage, so the step leaves out the pipeline's bubble: "
                          "%.0f%% more without interleaving",
                          100 * (double)(file->header[PIPELINE] - 1) / (double)file->header[MICRO_BATCHES]));
    if (file->header[CHECKPOINTS] > 0)
        nv_strings_add(warnings, "the file's checkpoints are not replayed: no layer is recomputed");
}

static bool add_operations(aicb_file *file, const char *path)
{
    nv_trace_reader *reader = file->reader;
    if (file->rows.count == 0)
        return nv_fail(file->error, NV_BAD_INPUT, "it has no rows");
    if (!nv_reader_begin_file(reader, NV_TRACE_AICB, path, file->error) || !add_groups(file))
        return false;
    file->main_stream = nv_reader_stream(reader, 0, "passes", NV_NONE, file->error);
    file->side_stream = nv_reader_stream(reader, 1, "gradients", NV_NONE, file->error);
    bool ok = true;
    for (uint32_t i = 0; ok && i < file->rows.count; i++)
        ok = add_pass(file, &file->rows.items[i], FORWARD) && add_transfers(file, i + 1);
    for (uint32_t i = file->rows.count; ok && i-- > 0;)
        ok = add_pass(file, &file->rows.items[i], INPUT_GRADIENT) &&
             add_pass(file, &file->rows.items[i], WEIGHT_GRADIENT) &&
             add_transfers(file, file->rows.count - i);
    warn(file, path);
    return ok;
}

bool nv_read_aicb(nv_trace_reader *reader, const char *path, const char *text, nv_error *error)
{
    aicb_file file = {reader,
                      error,
                      {[TENSOR] = 1, [EXPERT] = 1, [PIPELINE] = 1, [MICRO_BATCHES] = 1},
                      .last = NV_NONE,
                      .last_beside = NV_NONE};
    bool ok = read_lines(&file, path, text) && (add_operations(&file, path) || nv_fail_in(error, "%s", path));
    free(file.rows.items);
    return ok;
}
