/* Builds a trace for the readers, and holds it to the limits. */
#include "workload/trace/reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    NAME_BYTES = 120,
    NAMES_IN_A_WARNING = 5,
};

const char *const nv_trace_format_names[] = {"chakra", "pytorch_profile", "aicb"};

bool nv_reader_begin_file(nv_trace_reader *reader, nv_trace_format format, const char *path, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    if (trace->files.count > 0 && (format != trace->format || format == NV_TRACE_AICB))
        return nv_fail(
            error, NV_BAD_INPUT,
            "it is not of the same job as %s (%s); replay one at a time, or both with 'nvsim share'",
            trace->files.items[0].path,
            format == trace->format ? "an AICB file describes every rank" : "their formats differ");
    trace->format = format;
    NV_PUSH(trace->files, (nv_trace_file){.path = nv_strdup(path),
                                          .rank = NV_NONE,
                                          .first_operation = trace->operations.count});
    nv_map_free(&reader->streams);
    return true;
}

bool nv_reader_add(nv_trace_reader *reader, nv_trace_operation operation, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    if (trace->operations.count == NV_MAX_TRACE_OPERATIONS ||
        trace->dependencies.count > NV_MAX_TRACE_DEPENDENCIES)
        return nv_fail(
            error, NV_BAD_INPUT,
            "the trace is over the limit of %d operations or %d dependencies; give fewer ranks or steps",
            NV_MAX_TRACE_OPERATIONS, NV_MAX_TRACE_DEPENDENCIES);
    if (trace->operations.count > 0) {
        const nv_trace_operation *last = &trace->operations.items[trace->operations.count - 1];
        operation.first_dependency = last->first_dependency + last->dependency_count;
    }
    operation.dependency_count = trace->dependencies.count - operation.first_dependency;
    operation.file = trace->files.count - 1;
    operation.call = NV_NONE;
    NV_PUSH(trace->operations, operation);
    nv_reader_file(reader)->operation_count++;
    return true;
}

bool nv_reader_set_rank_count(nv_trace_reader *reader, uint64_t rank_count, nv_error *error)
{
    uint32_t asked = reader->options.rank_count, earlier = reader->trace->rank_count;
    if (rank_count == 0 || rank_count > NV_MAX_GPUS)
        return nv_fail(error, NV_BAD_INPUT, "it states %" PRIu64 " ranks; a job has 1 to %d", rank_count,
                       NV_MAX_GPUS);
    if (asked > 0 && asked != rank_count)
        return nv_fail(error, NV_BAD_INPUT, "the job had %" PRIu64 " ranks, and cannot be replayed on %u",
                       rank_count, asked);
    if (earlier > 0 && earlier != rank_count)
        return nv_fail(error, NV_BAD_INPUT, "it is of a job of %" PRIu64 " ranks, but %s is of one of %u",
                       rank_count, reader->trace->files.items[0].path, earlier);
    reader->trace->rank_count = (uint32_t)rank_count;
    return true;
}

uint32_t nv_reader_name(nv_trace_reader *reader, const char *name, size_t length)
{
    length = NV_MIN(length, NAME_BYTES);
    uint32_t number = nv_intern(&reader->names, name, length);
    if (number == reader->trace->names.count)
        NV_PUSH(reader->trace->names, nv_format("%.*s", (int)length, name));
    return number;
}

uint32_t nv_reader_stream(nv_trace_reader *reader, uint64_t key, const char *label, uint32_t number,
                          nv_error *error)
{
    nv_strings *names = &nv_reader_file(reader)->streams;
    uint32_t stream = nv_map_get(&reader->streams, key);
    if (stream != NV_NONE)
        return stream;
    if (names->count == NV_MAX_TRACE_STREAMS) {
        nv_fail(error, NV_BAD_INPUT, "it has more than the limit of %d streams", NV_MAX_TRACE_STREAMS);
        return NV_NONE;
    }
    nv_map_put(&reader->streams, key, names->count);
    NV_PUSH(*names, number == NV_NONE ? nv_strdup(label) : nv_format("%s %u", label, number));
    return names->count - 1;
}

uint32_t nv_reader_group(nv_trace_reader *reader, const char *name, const nv_indices *ranks)
{
    nv_text key = {0};
    nv_text_add_bytes(&key, name, strlen(name) + 1);
    if (ranks->count > 0)
        nv_text_add_bytes(&key, ranks->items, ranks->count * sizeof *ranks->items);
    uint32_t number = nv_intern(&reader->groups, key.chars, key.length);
    nv_text_free(&key);
    if (number == reader->trace->groups.count) {
        nv_trace_group group = {.name = nv_strdup(name)};
        for (uint32_t i = 0; i < ranks->count; i++)
            NV_PUSH(group.ranks, ranks->items[i]);
        NV_PUSH(reader->trace->groups, group);
        reader->group_ranks += ranks->count;
    }
    return number;
}

bool nv_reader_check_groups(const nv_trace_reader *reader, nv_error *error)
{
    return reader->group_ranks <= NV_MAX_TRACE_GROUP_RANKS ||
           nv_fail(error, NV_BAD_INPUT, "its groups together have more than the limit of %d ranks",
                   NV_MAX_TRACE_GROUP_RANKS);
}

void nv_reader_note(nv_trace_reader *reader, uint32_t operation, const char *cause)
{
    uint32_t i = 0;
    while (i < reader->oddities.count && strcmp(reader->oddities.items[i].cause, cause) != 0)
        i++;
    if (i == reader->oddities.count)
        NV_PUSH(reader->oddities, (nv_trace_oddity){.cause = cause, .first = operation});
    nv_trace_oddity *oddity = &reader->oddities.items[i];
    uint32_t name = reader->trace->operations.items[operation].name;
    oddity->count++;
    if (oddity->names.count < NAMES_IN_A_WARNING && !nv_indices_has(&oddity->names, name))
        NV_PUSH(oddity->names, name);
}

/* Whether `name` begins with `start`, apart from case and underscores. */
static bool begins_with(const char *name, const char *start)
{
    for (; *start; start++, name++) {
        name += strspn(name, "_");
        if (tolower((unsigned char)*name) != *start)
            return false;
    }
    return true;
}

nv_collective_kind nv_reader_collective(const char *name)
{
    static const struct {
        const char *start;
        nv_collective_kind kind;
    } spellings[] = {{"allreduce", NV_ALL_REDUCE},
                     {"barrier", NV_ALL_REDUCE},
                     {"allgather", NV_ALL_GATHER},
                     {"alltoall", NV_ALLTOALL},
                     {"reducescatter", NV_REDUCE_SCATTER},
                     {"reduce", NV_REDUCE},
                     {"broadcast", NV_BROADCAST},
                     {"gather", NV_GATHER},
                     {"scatter", NV_SCATTER}};
    for (size_t i = 0; i < NV_COUNT(spellings); i++)
        if (begins_with(name, spellings[i].start))
            return spellings[i].kind;
    return NV_COLLECTIVE_COUNT;
}

bool nv_reader_time(double time_us, int64_t *time_ps, nv_error *error)
{
    if (!(time_us >= 0 && time_us <= NV_MAX_STEP_DAYS * 86400e6))
        return nv_fail(error, NV_BAD_INPUT, "a time of %g us is not between 0 and the limit of %d days",
                       time_us, NV_MAX_STEP_DAYS);
    *time_ps = nv_round_ps(time_us * NV_US);
    return true;
}

bool nv_reader_size(double size_bytes, uint64_t *checked_bytes, nv_error *error)
{
    if (!(size_bytes >= 0 && size_bytes <= (double)NV_MAX_MESSAGE_BYTES))
        return nv_fail(error, NV_BAD_INPUT, "a size of %g bytes is not between 0 and the limit of %d TiB",
                       size_bytes, NV_MAX_MESSAGE_TIB);
    *checked_bytes = (uint64_t)size_bytes;
    return true;
}

void nv_trace_name_operation(const nv_job_trace *trace, uint32_t operation, nv_text *text)
{
    const nv_trace_operation *named = &trace->operations.items[operation];
    nv_text_add(text, "rank %u's '%.60s'", trace->files.items[named->file].rank,
                trace->names.items[named->name]);
}
