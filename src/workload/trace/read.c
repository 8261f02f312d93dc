/* Finds a trace's files, tells their formats by content, and settles which ranks the job had. */
#include "base/text/file.h"
#include "base/text/inputs.h"
#include "base/units.h"
#include "workload/trace/reader.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SNIFFED_BYTES = 512
};

bool nv_trace_list_files(const char *path, nv_strings *files, nv_error *error)
{
    if (!nv_is_folder(path)) {
        nv_strings_add(files, path);
        return true;
    }
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return nv_fail(error, NV_BAD_INPUT, "%s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *file = nv_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entries[i]->d_name);
        struct stat found;
        if (entries[i]->d_name[0] != '.' && (stat(file, &found) != 0 || S_ISREG(found.st_mode)))
            nv_strings_add(files, file);
        free(file);
        free(entries[i]);
    }
    free((void *)entries);
    return true;
}

/* ---- Telling the formats apart ---- */

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte != 0 && strchr(set, byte);
}

/* A length, and then a message that is empty or opens with one of a header's or node's first fields. Text
 * can begin so too, but has no control characters. */
static bool is_chakra(const uint8_t *bytes, size_t count)
{
    size_t start = 0;
    while (start < count && bytes[start++] >= 0x80)
        continue;
    if (start == count || (bytes[0] != 0 && !is_one_of(bytes[start], "\x08\x0a\x12\x18")))
        return false;
    for (size_t i = 0; i < count; i++)
        if (bytes[i] < ' ' && !is_one_of(bytes[i], "\t\n\r"))
            return true;
    return false;
}

static bool is_json(const uint8_t *bytes, size_t count)
{
    size_t i = 0;
    while (i < count && is_one_of(bytes[i], " \t\n\r"))
        i++;
    return i < count && (bytes[i] == '{' || bytes[i] == '[');
}

/* Its first word is a policy. */
static bool is_aicb(const char *text)
{
    static const char *const policies[] = {"HYBRID_", "MICRO", "DATA", "MODEL"};
    text += strspn(text, " \t\n");
    for (size_t i = 0; i < NV_COUNT(policies); i++)
        if (nv_after(text, policies[i]))
            return true;
    return false;
}

static bool read_text(nv_trace_reader *reader, nv_byte_stream *stream, bool *is_known, nv_error *error)
{
    for (size_t held = 0; held < stream->count && held <= NV_MAX_FILE_BYTES;) {
        held = stream->count;
        if (!nv_stream_fill(stream, NV_MIN(2 * held, NV_MAX_FILE_BYTES + 1), error))
            return false;
    }
    bool too_long = stream->count > NV_MAX_FILE_BYTES;
    char *text =
        nv_decode_text(stream->next, too_long ? SNIFFED_BYTES : stream->count, stream->path, &(nv_error){0});
    *is_known = text && is_aicb(text);
    bool ok =
        !*is_known || (too_long ? nv_fail(error, NV_BAD_INPUT, "%s: it is over the limit of %d MiB for text",
                                          stream->path, NV_MAX_FILE_MIB)
                                : nv_read_aicb(reader, stream->path, text, error));
    free(text);
    return ok;
}

/* A folder may hold other files too. */
static bool read_file(nv_trace_reader *reader, const char *path, bool in_folder, nv_error *error)
{
    nv_byte_stream stream;
    bool is_known = false;
    bool ok = nv_stream_open(&stream, path, error) && nv_stream_fill(&stream, SNIFFED_BYTES, error);
    if (ok && stream.count >= 3 && memcmp(stream.next, "\xef\xbb\xbf", 3) == 0)
        nv_stream_take(&stream, 3);
    size_t count = NV_MIN(stream.count, SNIFFED_BYTES);
    if (ok && is_chakra(stream.next, count))
        ok = is_known = nv_read_chakra(reader, &stream, error);
    else if (ok && is_json(stream.next, count))
        ok = nv_read_json_trace(reader, &stream, &is_known, error);
    else if (ok)
        ok = read_text(reader, &stream, &is_known, error);
    nv_stream_close(&stream);
    if (!ok || is_known)
        return ok;
    const char *what =
        count == 0 ? "it is empty" : "it is not a Chakra trace, a PyTorch profile or an AICB workload";
    if (in_folder)
        NV_PUSH(reader->trace->warnings, nv_format("%s is passed over: %s", path, what));
    return in_folder || nv_fail(error, NV_BAD_INPUT, "%s: %s", path, what);
}

/* ---- Ranks ---- */

/* One more than the highest rank that a file is of, or that a listed group has. */
static uint32_t ranks_named(const nv_trace_reader *reader)
{
    const nv_job_trace *trace = reader->trace;
    uint32_t count = 0;
    for (uint32_t i = 0; i < trace->files.count; i++)
        count = NV_MAX(count, trace->files.items[i].rank + 1);
    for (uint32_t i = 0; i < reader->listed_groups.count; i++)
        for (uint32_t k = 0; k < reader->listed_groups.items[i].ranks.count; k++)
            count = NV_MAX(count, reader->listed_groups.items[i].ranks.items[k] + 1);
    return count;
}

static bool count_ranks(nv_trace_reader *reader, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    nv_trace_file *first = &trace->files.items[0];
    bool communicates = false;
    for (uint32_t i = 0; i < trace->operations.count; i++)
        communicates |= nv_trace_communicates(trace->operations.items[i].kind);
    for (uint32_t i = 0; i < trace->files.count; i++)
        if (trace->files.items[i].rank == NV_NONE && trace->files.count > 1)
            return nv_fail(error, NV_BAD_INPUT, "%s: it does not say which rank it is of; %s",
                           trace->files.items[i].path,
                           trace->format == NV_TRACE_CHAKRA ? "name it NAME.RANK.et"
                                                            : "it lacks \"distributedInfo\"");
    first->rank = first->rank == NV_NONE ? 0 : first->rank;
    if (trace->rank_count == 0)
        trace->rank_count = reader->options.rank_count;
    bool is_one_of_many = trace->files.count == 1 && reader->listed_groups.count == 0 && communicates;
    if (trace->rank_count == 0)
        trace->rank_count = is_one_of_many ? reader->options.gpu_count : ranks_named(reader);
    return trace->rank_count > 0 ||
           nv_fail(error, NV_BAD_INPUT,
                   "%s: it does not say how many ranks the job had; give -g N, or every rank's file",
                   first->path);
}

static bool find_files_of_ranks(nv_job_trace *trace, nv_error *error)
{
    trace->file_of_rank = NV_NEW(uint32_t, trace->rank_count);
    memset(trace->file_of_rank, 0xff, trace->rank_count * sizeof *trace->file_of_rank);
    uint32_t model = 0;
    for (uint32_t i = 0; i < trace->files.count; i++) {
        const nv_trace_file *file = &trace->files.items[i];
        if (file->rank >= trace->rank_count)
            return nv_fail(error, NV_BAD_INPUT, "%s: it is of rank %u, but the job has %u ranks", file->path,
                           file->rank, trace->rank_count);
        if (trace->file_of_rank[file->rank] != NV_NONE)
            return nv_fail(error, NV_BAD_INPUT, "%s and %s are both of rank %u; give one file for each rank",
                           trace->files.items[trace->file_of_rank[file->rank]].path, file->path, file->rank);
        trace->file_of_rank[file->rank] = i;
        model = file->rank < trace->files.items[model].rank ? i : model;
    }
    nv_indices absent = {0};
    for (uint32_t rank = 0; rank < trace->rank_count; rank++) {
        if (trace->file_of_rank[rank] == NV_NONE)
            NV_PUSH(absent, rank);
        else
            model = trace->file_of_rank[rank];
        trace->file_of_rank[rank] = model;
    }
    if (absent.count > 0 && trace->format != NV_TRACE_AICB) {
        char *list = nv_format_indices(absent.items, absent.count);
        NV_PUSH(trace->warnings,
                nv_format("only %u of %u ranks %s a file; the rest (%.200s) are taken to be alike",
                          trace->files.count, trace->rank_count, trace->files.count == 1 ? "has" : "have",
                          list));
        free(list);
    }
    free(absent.items);
    return true;
}

/* ---- The whole ---- */

static void warn_of_oddities(nv_trace_reader *reader)
{
    nv_job_trace *trace = reader->trace;
    for (uint32_t i = 0; i < reader->oddities.count; i++) {
        const nv_trace_oddity *oddity = &reader->oddities.items[i];
        nv_text text = {0};
        nv_text_add(&text, "%s (%u of them): ", oddity->cause, oddity->count);
        nv_trace_name_operation(trace, oddity->first, &text);
        for (uint32_t k = 1; k < oddity->names.count; k++)
            nv_text_add(&text, ", '%.60s'", trace->names.items[oddity->names.items[k]]);
        NV_PUSH(trace->warnings, text.chars);
    }
    if (reader->options.element_bytes > 0 && !reader->counts_elements)
        nv_strings_add(&trace->warnings, "--element-bytes has no effect: the trace gives its sizes in bytes");
}

static bool finish(nv_trace_reader *reader, const char *first_path, nv_error *error)
{
    nv_job_trace *trace = reader->trace;
    if (trace->files.count == 0 && reader->host_traces.count > 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: a PyTorch host trace has no times and no GPU kernels; give it together with the "
                       "profile of the same step",
                       reader->host_traces.items[0].path);
    if (trace->files.count == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: it holds no rank's operations; give Chakra, PyTorch profiler or AICB files",
                       first_path);
    if (!count_ranks(reader, error) || !find_files_of_ranks(trace, error))
        return false;
    nv_apply_host_traces(reader);
    if (!nv_match_calls(reader, error))
        return false;
    warn_of_oddities(reader);
    return true;
}

static void free_groups(nv_trace_group *groups, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        free(groups[i].name);
        free(groups[i].ranks.items);
        free(groups[i].like_ranks.items);
    }
    free(groups);
}

static void free_reader(nv_trace_reader *reader)
{
    for (uint32_t i = 0; i < reader->oddities.count; i++)
        free(reader->oddities.items[i].names.items);
    for (uint32_t i = 0; i < reader->host_traces.count; i++) {
        free(reader->host_traces.items[i].path);
        free(reader->host_traces.items[i].splits.items);
    }
    free(reader->oddities.items);
    free(reader->host_traces.items);
    free_groups(reader->listed_groups.items, reader->listed_groups.count);
    nv_interner_free(&reader->names);
    nv_interner_free(&reader->groups);
    nv_map_free(&reader->streams);
}

bool nv_job_trace_read(const nv_strings *paths, const nv_trace_options *options, nv_job_trace *trace,
                       nv_error *error)
{
    *trace = (nv_job_trace){0};
    nv_trace_reader reader = {.trace = trace, .options = *options};
    bool ok = true;
    for (uint32_t i = 0; ok && i < paths->count; i++) {
        nv_strings files = {0};
        ok = nv_trace_list_files(paths->items[i], &files, error);
        for (uint32_t k = 0; ok && k < files.count; k++)
            ok = read_file(&reader, files.items[k], nv_is_folder(paths->items[i]), error);
        nv_strings_free(&files);
    }
    ok = ok && finish(&reader, paths->items[0], error);
    free_reader(&reader);
    return ok;
}

void nv_job_trace_free(nv_job_trace *trace)
{
    for (uint32_t i = 0; i < trace->files.count; i++) {
        free(trace->files.items[i].path);
        nv_strings_free(&trace->files.items[i].streams);
    }
    for (uint32_t i = 0; i < trace->splits.count; i++)
        free(trace->splits.items[i].items);
    free_groups(trace->groups.items, trace->groups.count);
    free(trace->files.items);
    free(trace->file_of_rank);
    free(trace->operations.items);
    free(trace->dependencies.items);
    free(trace->calls.items);
    free(trace->members.items);
    free(trace->splits.items);
    nv_strings_free(&trace->names);
    nv_strings_free(&trace->warnings);
    *trace = (nv_job_trace){0};
}
