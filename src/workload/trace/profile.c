/* Collects what matters from the JSON files of a trace: PyTorch profiles, PyTorch host traces, and a Chakra
 * trace's file of groups. Which of them a file is shows only as its records go by. */
#include "workload/trace/profile.h"

#include "base/random.h"
#include "base/text/lines.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    BARRIER_BYTES = 4
};

typedef struct {
    nv_profile profile;
    const char *path;
    bool is_profile, is_host_trace, may_list_groups;
    nv_host_trace host;
    NV_ARRAY(nv_trace_group) groups;
} json_file;

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

/* NAN unless the member is a number. */
static double number_at(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(member(object, key));
}

static const char *text_of(const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    return text ? text : "";
}

/* NV_NONE unless it is a whole number that could be a rank or a count of them. */
static uint32_t rank_of(double number)
{
    return number >= 0 && number <= NV_MAX_GPUS && number == floor(number) ? (uint32_t)number : NV_NONE;
}

/* Processes and threads are numbers, or in older files texts. */
static uint64_t identity_of(const cJSON *value)
{
    double number = cJSON_GetNumberValue(value);
    uint64_t key = fabs(number) < 0x1p63 ? (uint64_t)(int64_t)number : 0;
    for (const char *text = text_of(value); *text; text++)
        key = nv_hash_more(key, (unsigned char)*text);
    return key;
}

/* False unless `list` is a list of ranks. */
static bool read_ranks(const cJSON *list, nv_indices *ranks)
{
    for (const cJSON *item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next) {
        if (rank_of(cJSON_GetNumberValue(item)) >= NV_MAX_GPUS)
            return false;
        NV_PUSH(*ranks, (uint32_t)item->valuedouble);
    }
    return cJSON_IsArray(list);
}

/* Keeps a list of weights in the trace. NV_NONE if it is empty, or not one. */
static uint32_t keep_split(nv_job_trace *trace, const cJSON *list)
{
    nv_trace_split split = {0};
    const cJSON *item = cJSON_IsArray(list) ? list->child : NULL;
    for (; item && cJSON_GetNumberValue(item) >= 0 && item->valuedouble <= (double)NV_MAX_MESSAGE_BYTES;
         item = item->next)
        NV_PUSH(split, item->valuedouble);
    if (item || split.count == 0) {
        free(split.items);
        return NV_NONE;
    }
    NV_PUSH(trace->splits, split);
    return trace->splits.count - 1;
}

/* ---- Collectives ---- */

/* PyTorch names a type as C does, or by its ScalarType. 0 if it is unknown. */
static double type_bytes(const char *type)
{
    static const char *const names[][12] = {
        {"byte", "char", "bool", "signed char", "unsigned char", "qint8", "quint8"},
        {"half", "bfloat16", "short", "short int", "uint16"},
        {"float", "int", "unsigned int", "uint32", "qint32"},
        {"double", "long", "long int", "long long", "uint64", "complexfloat", "complex<float>"}};
    type += nv_after(type, "c10::") ? strlen("c10::") : 0;
    for (size_t power = 0; power < NV_COUNT(names); power++)
        for (const char *const *name = names[power]; *name; name++)
            if (strcasecmp(type, *name) == 0)
                return 1 << power;
    return strncasecmp(type, "float8", strlen("float8")) == 0 ? 1 : 0;
}

static bool describe_call(const char *name, double elements, const char *type, nv_profile_call *call,
                          nv_error *error)
{
    *call = (nv_profile_call){NV_TRACE_COLLECTIVE,   nv_reader_collective(name),
                              .group_name = NV_NONE, .group = NV_NONE,
                              .peer = NV_NONE,       .split = NV_NONE};
    if (call->collective == NV_COLLECTIVE_COUNT)
        call->kind = nv_after(name, "send")   ? NV_TRACE_SEND
                     : nv_after(name, "recv") ? NV_TRACE_RECEIVE
                                              : NV_TRACE_OPAQUE;
    double size_bytes = strstr(name, "barrier") ? BARRIER_BYTES
                        : type_bytes(type) > 0  ? elements * type_bytes(type)
                                                : NAN;
    call->has_size = !isnan(size_bytes);
    return !call->has_size || nv_reader_size(size_bytes, &call->size_bytes, error);
}

/* A long list of ranks is cut short with dots, and is then known only if it is evenly spaced. */
static uint32_t read_group(nv_trace_reader *reader, const cJSON *args, uint32_t size)
{
    cJSON *list = cJSON_Parse(text_of(member(args, "Process Group Ranks")));
    nv_indices ranks = {0};
    uint32_t start = rank_of(number_at(args, "Global rank start")),
             stride = rank_of(number_at(args, "Global rank stride"));
    if (!read_ranks(list, &ranks) || ranks.count != size) {
        ranks.count = 0;
        bool is_even = start != NV_NONE && stride != NV_NONE && stride > 0 && size != NV_NONE;
        for (uint64_t i = 0; is_even && i < size && start + i * stride < NV_MAX_GPUS; i++)
            NV_PUSH(ranks, (uint32_t)(start + i * stride));
    }
    uint32_t group = ranks.count == size && size > 0
                         ? nv_reader_group(reader, text_of(member(args, "Process Group Name")), &ranks)
                         : NV_NONE;
    cJSON_Delete(list);
    free(ranks.items);
    return group;
}

/* Newer profiles describe a collective in its kernel's arguments. */
static bool read_kernel_call(nv_profile *profile, const cJSON *args, nv_error *error)
{
    nv_trace_reader *reader = profile->reader;
    nv_profile_call call;
    if (!describe_call(text_of(member(args, "Collective name")), number_at(args, "In msg nelems"),
                       text_of(member(args, "dtype")), &call, error))
        return false;
    const char *group_name = text_of(member(args, "Process Group Name"));
    call.group_name = nv_reader_name(reader, group_name, strlen(group_name));
    call.group_size = rank_of(number_at(args, "Group size"));
    call.group = read_group(reader, args, call.group_size);
    call.peer = rank_of(number_at(args, call.kind == NV_TRACE_SEND ? "Dst Rank" : "Src Rank"));
    cJSON *split =
        call.collective == NV_ALLTOALL ? cJSON_Parse(text_of(member(args, "In split size"))) : NULL;
    call.split = keep_split(reader->trace, split);
    cJSON_Delete(split);
    NV_PUSH(profile->calls, call);
    return true;
}

/* Older ones have only an annotation "nccl:KIND", with the shapes of its inputs if those were recorded. */
static bool read_annotation(nv_profile *profile, const char *kind, const cJSON *args, nv_error *error)
{
    const cJSON *shapes = member(args, "Input Dims"), *types = member(args, "Input type");
    double elements = shapes && shapes->child ? 0 : NAN;
    for (const cJSON *shape = shapes ? shapes->child : NULL; shape; shape = shape->next) {
        double product = 1;
        for (const cJSON *length = shape->child; length; length = length->next)
            product *= cJSON_GetNumberValue(length);
        elements += product;
    }
    nv_profile_call call;
    if (!describe_call(kind, elements, text_of(types ? types->child : NULL), &call, error))
        return false;
    NV_PUSH(profile->calls, call);
    return true;
}

/* ---- A profile's events ---- */

static bool read_work(nv_profile *profile, const cJSON *event, nv_profile_span span, nv_error *error)
{
    const cJSON *args = member(event, "args");
    const char *name = text_of(member(event, "name"));
    nv_profile_work work = {span.start_us,
                            span.end_us,
                            .correlation = identity_of(member(args, "correlation")),
                            .name = nv_reader_name(profile->reader, name, strlen(name)),
                            .call = NV_NONE,
                            .is_nccl = nv_after(name, "nccl") || member(args, "Collective name")};
    uint32_t number = cJSON_IsNumber(member(event, "tid")) ? (uint32_t)span.thread
                                                           : nv_reader_file(profile->reader)->streams.count;
    work.stream =
        nv_reader_stream(profile->reader, nv_hash_more(identity_of(member(event, "pid")), span.thread),
                         "stream", number, error);
    if (work.stream == NV_NONE)
        return false;
    if (member(args, "Collective name")) {
        work.call = profile->calls.count;
        if (!read_kernel_call(profile, args, error))
            return false;
    }
    NV_PUSH(profile->work, work);
    return true;
}

static void read_host_call(nv_profile *profile, const cJSON *event, const char *name, nv_profile_span span)
{
    const cJSON *correlation = member(member(event, "args"), "correlation");
    if (strstr(name, "Synchronize") || strcmp(name, "cudaMemcpy") == 0)
        NV_PUSH(profile->synchronizations, span);
    if (strstr(name, "StreamWaitEvent"))
        NV_PUSH(profile->stream_waits, span);
    else if (correlation && (strstr(name, "Launch") || strstr(name, "Mem") || strcmp(name, "INVALID") == 0)) {
        nv_map_put(&profile->launch_of_correlation, identity_of(correlation), profile->launches.count);
        NV_PUSH(profile->launches, span);
    }
}

static bool read_event(nv_profile *profile, const cJSON *event, nv_error *error)
{
    static const char *const on_gpu[] = {"kernel", "gpu_memcpy", "gpu_memset", "Kernel",
                                         "Memcpy", "Memset",     NULL};
    static const char *const of_cuda[] = {"cuda_runtime", "cuda_driver", "Runtime", NULL};
    const char *category = text_of(member(event, "cat")), *name = text_of(member(event, "name"));
    bool is_work = nv_is_among(category, on_gpu), is_host_call = nv_is_among(category, of_cuda);
    bool is_step = nv_after(name, "ProfilerStep#") != NULL;
    if (strcmp(text_of(member(event, "ph")), "X") != 0 || strcmp(category, "gpu_user_annotation") == 0 ||
        !(is_work || is_host_call || is_step || nv_after(name, "nccl:")))
        return true;
    double start_us = number_at(event, "ts"), duration_us = number_at(event, "dur");
    nv_profile_span span = {start_us, start_us + duration_us, identity_of(member(event, "tid")),
                            profile->calls.count};
    if (!isfinite(span.end_us) || duration_us < 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "the event '%.60s' needs a number in \"ts\", and one of 0 or more in \"dur\"", name);
    if (NV_MAX(profile->work.count, profile->launches.count + profile->stream_waits.count +
                                        profile->synchronizations.count + profile->annotations.count +
                                        profile->steps.count) >= NV_MAX_TRACE_OPERATIONS)
        return nv_fail(error, NV_BAD_INPUT, "it is over the limit of %d kernels or calls; record fewer steps",
                       NV_MAX_TRACE_OPERATIONS);
    if (is_work)
        return read_work(profile, event, span, error);
    nv_reader_file(profile->reader)->process = number_at(event, "pid");
    if (is_host_call)
        read_host_call(profile, event, name, span);
    else if (is_step)
        NV_PUSH(profile->steps, span);
    else
        NV_PUSH(profile->annotations, span);
    return is_host_call || is_step ||
           read_annotation(profile, nv_after(name, "nccl:"), member(event, "args"), error);
}

static bool read_distribution(nv_profile *profile, const cJSON *info, nv_error *error)
{
    nv_trace_reader *reader = profile->reader;
    uint32_t rank = rank_of(number_at(info, "rank")), rank_count = rank_of(number_at(info, "world_size"));
    if (rank >= NV_MAX_GPUS || (member(info, "world_size") && rank_count == NV_NONE))
        return nv_fail(error, NV_BAD_INPUT,
                       "distributedInfo needs a \"rank\" and a \"world_size\" of at most %d", NV_MAX_GPUS);
    nv_reader_file(reader)->rank = rank;
    const cJSON *groups = member(info, "pg_config");
    for (const cJSON *group = groups ? groups->child : NULL; group; group = group->next) {
        const char *name = text_of(member(group, "pg_name"));
        nv_indices ranks = {0};
        if (read_ranks(member(group, "ranks"), &ranks) && ranks.count > 0)
            nv_map_put(&profile->groups_by_name, nv_reader_name(reader, name, strlen(name)),
                       nv_reader_group(reader, name, &ranks));
        free(ranks.items);
    }
    return rank_count == NV_NONE || nv_reader_set_rank_count(reader, rank_count, error);
}

/* ---- Host traces ---- */

/* Among the inputs of a collective, its name is followed by what it sends to each rank. */
static void read_host_node(json_file *file, const cJSON *node)
{
    const cJSON *inputs = member(node, "inputs");
    inputs = member(inputs, "values") ? member(inputs, "values") : inputs;
    if (!inputs || strcmp(text_of(member(node, "name")), "record_param_comms") != 0)
        return;
    for (const cJSON *input = inputs->child; input; input = input->next)
        if (nv_reader_collective(text_of(input)) == NV_ALLTOALL)
            NV_PUSH(file->host.splits, keep_split(file->profile.reader->trace, input->next));
}

static bool is_alltoall(const nv_trace_operation *operation)
{
    return operation->kind == NV_TRACE_COLLECTIVE && operation->collective == NV_ALLTOALL;
}

static bool apply_host_trace(nv_job_trace *trace, const nv_host_trace *host)
{
    const nv_trace_file *file = NULL;
    uint32_t matches = 0, count = 0;
    for (uint32_t i = 0; trace->format == NV_TRACE_PROFILE && i < trace->files.count; i++)
        if (trace->files.items[i].process == host->process && matches++ == 0)
            file = &trace->files.items[i];
    if (matches != 1)
        return false;
    nv_trace_operation *operations = &trace->operations.items[file->first_operation];
    for (uint32_t i = 0; i < file->operation_count; i++)
        count += is_alltoall(&operations[i]);
    for (uint32_t i = 0, next = 0; count == host->splits.count && i < file->operation_count; i++)
        if (is_alltoall(&operations[i]))
            operations[i].tag = host->splits.items[next++];
    return count == host->splits.count;
}

void nv_apply_host_traces(nv_trace_reader *reader)
{
    for (uint32_t i = 0; i < reader->host_traces.count; i++)
        if (!apply_host_trace(reader->trace, &reader->host_traces.items[i]))
            NV_PUSH(reader->trace->warnings,
                    nv_format("%s is passed over: no one profile is of its process and has its All-to-Alls",
                              reader->host_traces.items[i].path));
}

/* ---- Any JSON file ---- */

static bool read_record(void *self, const char *key, const cJSON *value, nv_error *error)
{
    json_file *file = self;
    bool is_event = strcmp(key, "traceEvents") == 0;
    if (is_event || strcmp(key, "distributedInfo") == 0) {
        if (!file->is_profile &&
            !nv_reader_begin_file(file->profile.reader, NV_TRACE_PROFILE, file->path, error))
            return false;
        file->is_profile = true;
        return (is_event ? read_event : read_distribution)(&file->profile, value, error) &&
               nv_reader_check_groups(file->profile.reader, error);
    }
    if (strcmp(key, "nodes") == 0) {
        file->is_host_trace |= member(value, "inputs") != NULL;
        read_host_node(file, value);
    }
    if (strcmp(key, "pid") == 0)
        file->host.process = cJSON_GetNumberValue(value);
    if (file->may_list_groups) {
        nv_trace_group group = {.name = nv_strdup(key)};
        file->may_list_groups = read_ranks(value, &group.ranks) && file->groups.count < NV_MAX_JSON_VALUES;
        NV_PUSH(file->groups, group);
    }
    return true;
}

static void free_profile(nv_profile *profile)
{
    free(profile->work.items);
    free(profile->calls.items);
    free(profile->launches.items);
    free(profile->annotations.items);
    free(profile->stream_waits.items);
    free(profile->synchronizations.items);
    free(profile->steps.items);
    nv_map_free(&profile->launch_of_correlation);
    nv_map_free(&profile->groups_by_name);
}

bool nv_read_json_trace(nv_trace_reader *reader, nv_byte_stream *stream, bool *is_known, nv_error *error)
{
    static const char *const long_lists[] = {"traceEvents", "nodes", NULL};
    json_file file = {
        .profile.reader = reader, .path = stream->path, .may_list_groups = true, .host.process = NAN};
    bool ok = nv_stream_json(stream, long_lists, read_record, &file, error);
    if (ok && file.is_profile)
        ok = nv_profile_add_operations(&file.profile, error) || nv_fail_in(error, "%s", file.path);
    bool lists_groups = !file.is_profile && file.may_list_groups && file.groups.count > 0;
    *is_known = file.is_profile || file.is_host_trace || lists_groups;
    if (file.is_host_trace) {
        file.host.path = nv_strdup(file.path);
        NV_PUSH(reader->host_traces, file.host);
    } else {
        free(file.host.splits.items);
    }
    for (uint32_t i = 0; i < file.groups.count; i++) {
        if (lists_groups) {
            NV_PUSH(reader->listed_groups, file.groups.items[i]);
        } else {
            free(file.groups.items[i].name);
            free(file.groups.items[i].ranks.items);
        }
    }
    free(file.groups.items);
    free_profile(&file.profile);
    return ok;
}
