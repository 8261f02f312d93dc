/* Writes a replay's figures as JSON, and from that its table. */
#include "study/replay/report.h"

#include "report/escape.h"
#include "report/fields.h"
#include "study/train/report.h"

#include <assert.h>
#include <math.h>

enum {
    ROWS_IN_A_TABLE = 16
};

/* ---- Collectives ---- */

/* The calls of one collective, group size and message size. */
typedef struct {
    const nv_trace_operation *first;
    uint32_t gpus, wave;
    uint64_t size_bytes;
    uint32_t calls, recorded_calls;
    double groups; /* the calls, with those of the ranks that have no file */
    double alone_ps, total_ps, recorded_ps;
} call_class;

/* The shortest kernel of a call over its ranks, since the longer ones include their wait for the last rank. 0
 * if none was recorded. */
static int64_t shortest_recorded_ps(const nv_job_trace *trace, const nv_trace_call *call)
{
    int64_t shortest_ps = NV_NEVER;
    for (uint32_t i = 0; i < call->member_count; i++)
        shortest_ps = NV_MIN(shortest_ps, nv_trace_member(trace, call, i)->duration_ps);
    return shortest_ps;
}

static int compare_longest_first(const void *left, const void *right)
{
    const call_class *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(b->total_ps, a->total_ps), NV_COMPARE(a->first, b->first));
}

static void add_class(cJSON *rows, const call_class *calls, const nv_job_timing *timing)
{
    cJSON *row = nv_add_row(rows);
    cJSON_AddStringToObject(row, "collective",
                            calls->first->kind == NV_TRACE_COLLECTIVE ? nv_replay_call_name(calls->first)
                                                                      : "send");
    cJSON_AddNumberToObject(row, "gpus", calls->gpus);
    cJSON_AddNumberToObject(row, "size_bytes", (double)calls->size_bytes);
    cJSON_AddNumberToObject(row, "count", calls->groups);
    if (calls->wave != NV_NONE) {
        cJSON_AddStringToObject(row, "algo", nv_algo_names[timing->choices[calls->wave].algo]);
        cJSON_AddStringToObject(row, "proto", nv_proto_names[timing->choices[calls->wave].proto]);
    }
    nv_report_add_ms(row, "alone_ms", calls->alone_ps / calls->calls);
    nv_report_add_ms(row, "time_ms", calls->total_ps / calls->calls);
    if (calls->recorded_calls > 0)
        nv_report_add_ms(row, "recorded_ms", calls->recorded_ps / calls->recorded_calls);
}

static void add_collectives(cJSON *document, const nv_replay *replay, const nv_job_timing *timing)
{
    const nv_job_trace *trace = &replay->trace;
    nv_interner keys = {0};
    NV_ARRAY(call_class) classes = {0};
    for (uint32_t i = 0; i < trace->calls.count; i++) {
        const nv_trace_call *call = &trace->calls.items[i];
        const nv_trace_group *group = &trace->groups.items[call->group];
        uint32_t transfer = replay->built.transfers[i],
                 wave = replay->built.graph.operations.items[transfer].wave;
        call_class made = {nv_trace_member(trace, call, 0), group->ranks.count, wave,
                           .size_bytes = nv_trace_call_bytes(trace, call)};
        uint64_t key[] = {made.first->kind == NV_TRACE_COLLECTIVE ? made.first->collective : NV_NONE,
                          made.gpus, made.size_bytes};
        uint32_t number = nv_intern(&keys, key, sizeof key);
        if (number == classes.count)
            NV_PUSH(classes, made);
        assert(number < classes.count);
        call_class *calls = &classes.items[number];
        calls->calls++;
        calls->groups += 1 + (double)group->like_ranks.count / made.gpus;
        calls->alone_ps += wave == NV_NONE ? 0 : (double)timing->alone_ps[wave];
        calls->total_ps += (double)timing->durations_ps[transfer];
        calls->recorded_ps += (double)shortest_recorded_ps(trace, call);
        calls->recorded_calls += shortest_recorded_ps(trace, call) > 0;
    }
    if (classes.count > 0)
        qsort(classes.items, classes.count, sizeof *classes.items, compare_longest_first);
    cJSON *rows = cJSON_AddArrayToObject(document, "collectives");
    for (uint32_t i = 0; i < classes.count; i++)
        add_class(rows, &classes.items[i], timing);
    nv_interner_free(&keys);
    free(classes.items);
}

/* ---- Ranks ---- */

static void count_call(cJSON *calls, const nv_trace_operation *operation)
{
    const char *name = nv_replay_call_name(operation);
    if (!nv_member(calls, name)) {
        cJSON *sums = cJSON_AddObjectToObject(calls, name);
        cJSON_AddNumberToObject(sums, "count", 0);
        cJSON_AddNumberToObject(sums, "bytes", 0);
    }
    cJSON *count = nv_member(calls, name)->child;
    cJSON_SetNumberHelper(count, count->valuedouble + 1);
    cJSON_SetNumberHelper(count->next, count->next->valuedouble + (double)operation->size_bytes);
}

static void add_rank(cJSON *row, const nv_replay *replay, const nv_trace_file *file,
                     const nv_job_timing *timing, const int64_t *last_arrivals_ps)
{
    const nv_trace_graph *built = &replay->built;
    cJSON *calls = cJSON_CreateObject();
    uint32_t counts[NV_TRACE_RECEIVE + 1] = {0};
    double busy_ps[NV_TRACE_RECEIVE + 1] = {0}, flops = 0, waiting_ps = 0;
    int64_t end_ps = 0;
    for (uint32_t i = file->first_operation; i < file->first_operation + file->operation_count; i++) {
        const nv_trace_operation *operation = &replay->trace.operations.items[i];
        counts[operation->kind]++;
        busy_ps[operation->kind] += (double)timing->durations_ps[built->ends[i]];
        end_ps = NV_MAX(end_ps, timing->ends_ps[built->ends[i]]);
        flops += operation->kind == NV_TRACE_COMPUTE ? operation->flops : 0;
        if (!nv_trace_communicates(operation->kind))
            continue;
        count_call(calls, operation);
        /* A receive that is on no stream holds nothing up by being posted early. */
        if (operation->kind == NV_TRACE_COLLECTIVE ||
            (operation->kind == NV_TRACE_RECEIVE && operation->stream != NV_NONE))
            waiting_ps += (double)(last_arrivals_ps[operation->call] - timing->ends_ps[built->arrivals[i]]);
    }
    cJSON_AddNumberToObject(row, "operations", file->operation_count);
    cJSON_AddNumberToObject(row, "compute_operations", counts[NV_TRACE_COMPUTE]);
    cJSON_AddNumberToObject(row, "host_operations", counts[NV_TRACE_HOST]);
    cJSON_AddNumberToObject(row, "unsimulated_operations", counts[NV_TRACE_OPAQUE]);
    if (flops > 0)
        cJSON_AddNumberToObject(row, "flops", flops);
    nv_report_add_ms(row, "compute_ms", busy_ps[NV_TRACE_COMPUTE]);
    nv_report_add_ms(row, "waiting_ms", waiting_ps);
    nv_report_add_ms(row, "end_ms", (double)end_ps);
    if (file->recorded_ps > 0)
        nv_report_add_ms(row, "recorded_ms", (double)file->recorded_ps);
    cJSON_AddItemToObject(row, "calls", calls);
}

static void add_ranks(cJSON *document, const nv_topology *topology, const nv_replay *replay,
                      const nv_job_timing *timing)
{
    const nv_job_trace *trace = &replay->trace;
    int64_t *last_arrivals_ps = NV_NEW(int64_t, trace->calls.count);
    for (uint32_t i = 0; i < trace->members.count; i++) {
        uint32_t member = trace->members.items[i];
        int64_t *last_ps = &last_arrivals_ps[trace->operations.items[member].call];
        *last_ps = NV_MAX(*last_ps, timing->ends_ps[replay->built.arrivals[member]]);
    }
    cJSON *rows = cJSON_AddArrayToObject(document, "by_rank");
    for (uint32_t rank = 0; rank < trace->rank_count; rank++) {
        if (!nv_trace_has_file(trace, rank))
            continue;
        cJSON *row = nv_add_row(rows);
        cJSON_AddNumberToObject(row, "rank", rank);
        cJSON_AddStringToObject(row, "gpu", nv_device_name(topology, replay->gpus.items[rank]).text);
        add_rank(row, replay, &trace->files.items[trace->file_of_rank[rank]], timing, last_arrivals_ps);
    }
    free(last_arrivals_ps);
}

/* ---- The whole ---- */

/* Ranks begin their steps at different moments, but end a collective together. So the span from the end of
 * the first to the end of the last is the figure that compares best. */
static void add_recording(cJSON *document, const nv_replay *replay, const nv_job_timing *timing)
{
    const nv_job_trace *trace = &replay->trace;
    int64_t shortest_ps = NV_NEVER;
    for (uint32_t i = 0; i < trace->files.count; i++)
        shortest_ps = NV_MIN(shortest_ps, trace->files.items[i].recorded_ps);
    nv_report_add_ms(document, "recorded_step_ms", (double)shortest_ps / nv_replay_step_count(replay));

    const nv_trace_file *file = &trace->files.items[trace->file_of_rank[0]];
    uint32_t first = NV_NONE, last = NV_NONE;
    for (uint32_t i = file->first_operation; i < file->first_operation + file->operation_count; i++) {
        if (trace->operations.items[i].kind == NV_TRACE_COLLECTIVE) {
            first = NV_MIN(first, i);
            last = i;
        }
    }
    if (first == last)
        return;
    nv_report_add_ms(
        document, "span_ms",
        (double)(timing->ends_ps[replay->built.ends[last]] - timing->ends_ps[replay->built.ends[first]]));
    nv_report_add_ms(document, "recorded_span_ms",
                     (double)(trace->operations.items[last].recorded_end_ps -
                              trace->operations.items[first].recorded_end_ps));
}

void nv_replay_add_json(cJSON *document, const nv_topology *topology, const nv_replay *replay,
                        const nv_training_step *step)
{
    const nv_job_trace *trace = &replay->trace;
    double step_count = nv_replay_step_count(replay);
    cJSON_AddStringToObject(document, "machine", topology->name);
    cJSON_AddStringToObject(document, "job_name", replay->job.name);
    cJSON_AddStringToObject(document, "trace_format", nv_trace_format_names[trace->format]);
    cJSON_AddNumberToObject(document, "ranks", trace->rank_count);
    cJSON_AddNumberToObject(document, "files", trace->files.count);
    cJSON_AddNumberToObject(document, "operations", trace->operations.count);
    cJSON_AddNumberToObject(document, "steps", step_count);
    nv_report_add_ms(document, "total_ms", (double)step->timing.step_ps);
    nv_report_add_ms(document, "step_ms", (double)step->timing.step_ps / step_count);
    nv_report_add_ms(document, "compute_ms", (double)step->compute_ps / step_count);
    nv_report_add_ms(document, "exposed_comm_ms", (double)nv_step_exposed_ps(step) / step_count);
    if (trace->format == NV_TRACE_PROFILE)
        add_recording(document, replay, &step->timing);
    nv_step_add_fabric(document, topology, step);
    add_collectives(document, replay, &step->timing);
    add_ranks(document, topology, replay, &step->timing);
}

/* ---- The table ---- */

void nv_replay_describe_recording(nv_text *out, const cJSON *document)
{
    const cJSON *rows = nv_member(document, "collectives");
    bool has_times = false;
    for (const cJSON *row = rows->child; row; row = row->next)
        has_times |= nv_member(row, "recorded_ms") != NULL;
    if (has_times)
        nv_text_add(out, nv_number(document, "files") < nv_number(document, "ranks")
                             ? "A collective's recorded time includes its wait for ranks that have no file, "
                               "so it is only an upper bound.\n"
                             : "A collective's recorded time is the shortest over its ranks, since the "
                               "others wait for the last.\n");
}

static void write_time(nv_text *out, const cJSON *document, const char *title, const char *key,
                       const char *recorded_key)
{
    if (!nv_member(document, key))
        return;
    nv_text_add(out, "%-26s %12.3f ms", title, nv_number(document, key));
    if (recorded_key && nv_member(document, recorded_key))
        nv_text_add(out, "   recorded %.3f ms", nv_number(document, recorded_key));
    else if (!recorded_key)
        nv_text_add(out, "  %5.1f%%",
                    100 * nv_number(document, key) / fmax(nv_number(document, "step_ms"), 1e-9));
    nv_text_add(out, "\n");
}

/* The last column is left out if the first row lacks it. */
static void write_first_rows(nv_text *out, const cJSON *rows, nv_column *columns, size_t column_count)
{
    cJSON *first = cJSON_CreateArray();
    int count = 0;
    for (const cJSON *row = rows->child; row; row = row->next)
        if (count++ < ROWS_IN_A_TABLE)
            cJSON_AddItemToArray(first, cJSON_Duplicate(row, true));
    if (!nv_member(rows->child, columns[column_count - 2].key))
        columns[column_count - 2] = (nv_column){0};
    nv_write_section(out, first, columns);
    if (count > ROWS_IN_A_TABLE)
        nv_text_add(out, "and %d more, which --format json lists\n", count - ROWS_IN_A_TABLE);
    cJSON_Delete(first);
}

void nv_replay_write_table(nv_text *out, const cJSON *document)
{
    nv_column collectives[] = {{"collective", "collective", 0},
                               {"gpus", "GPUs", 0},
                               {"size_bytes", "size (B)", 0},
                               {"count", "count", 0},
                               {"algo", "algo", 0},
                               {"proto", "proto", 0},
                               {"alone_ms", "alone (ms)", 3},
                               {"time_ms", "in step (ms)", 3},
                               {"recorded_ms", "recorded (ms)", 3},
                               {0}};
    nv_column ranks[] = {{"rank", "rank", 0},
                         {"gpu", "GPU", 0},
                         {"operations", "operations", 0},
                         {"compute_ms", "compute (ms)", 3},
                         {"waiting_ms", "waiting (ms)", 3},
                         {"end_ms", "end (ms)", 3},
                         {"recorded_ms", "recorded (ms)", 3},
                         {0}};
    nv_add_printable(out, nv_string(document, "job_name"));
    nv_text_add(out, " on ");
    nv_add_printable(out, nv_string(document, "machine"));
    nv_text_add(out, "\n%s; %.0f ranks", nv_string(document, "trace_format"), nv_number(document, "ranks"));
    if (nv_number(document, "steps") > 1)
        nv_text_add(out, "; the mean of %.0f steps", nv_number(document, "steps"));
    nv_text_add(out, "\n\n");
    write_time(out, document, "Step time", "step_ms", "recorded_step_ms");
    write_time(out, document, "  compute and gaps", "compute_ms", NULL);
    write_time(out, document, "  exposed communication", "exposed_comm_ms", NULL);
    write_time(out, document, "First to last collective", "span_ms", "recorded_span_ms");
    write_first_rows(out, nv_member(document, "collectives"), collectives, NV_COUNT(collectives));
    nv_replay_describe_recording(out, document);
    write_first_rows(out, nv_member(document, "by_rank"), ranks, NV_COUNT(ranks));
    nv_step_write_fabric(out, document);
}
