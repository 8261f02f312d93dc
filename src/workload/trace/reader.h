/* What the reader of a format works with. To add a format, write a reader that begins a file and adds its
 * operations, and have read.c recognise it. Failures are NV_BAD_INPUT. */
#ifndef NV_WORKLOAD_TRACE_READER_H
#define NV_WORKLOAD_TRACE_READER_H

#include "base/clock.h"
#include "base/intern.h"
#include "workload/trace/stream.h"
#include "workload/trace/trace.h"

/* Operations that get the same warning. */
typedef struct {
    const char *cause;
    uint32_t count;
    nv_indices names;
    uint32_t first; /* operation */
} nv_trace_oddity;

/* A PyTorch host trace, which adds to the profile of its process. */
typedef struct {
    char *path;
    double process;
    nv_indices splits; /* of each All-to-All in turn, or NV_NONE */
} nv_host_trace;

typedef struct {
    nv_job_trace *trace;
    nv_trace_options options;
    nv_interner names, groups;
    nv_map streams; /* of the current file, by its own keys */
    NV_ARRAY(nv_trace_oddity) oddities;
    NV_ARRAY(nv_host_trace) host_traces;
    NV_ARRAY(nv_trace_group) listed_groups; /* by a Chakra trace's file of groups */
    uint64_t group_ranks;                   /* summed over the groups */
    bool counts_elements;                   /* so that options.element_bytes was used */
} nv_trace_reader;

/* ---- For the readers (reader.c). The caller adds the place to a failure. ---- */

/* Starts the last of trace->files. Its rank may be NV_NONE, and be set later. */
bool nv_reader_begin_file(nv_trace_reader *reader, nv_trace_format format, const char *path, nv_error *error);

static inline nv_trace_file *nv_reader_file(const nv_trace_reader *reader)
{
    return &reader->trace->files.items[reader->trace->files.count - 1];
}

/* Adds an operation to the current file. It depends on whatever has been added to trace->dependencies since
 * the last. */
bool nv_reader_add(nv_trace_reader *reader, nv_trace_operation operation, nv_error *error);

/* Notes the number of ranks that a file states. All that do must agree. */
bool nv_reader_set_rank_count(nv_trace_reader *reader, uint64_t rank_count, nv_error *error);

/* The number of a name, which is cut short if it is long. */
uint32_t nv_reader_name(nv_trace_reader *reader, const char *name, size_t length);

/* The current file's stream with this key, which is called "LABEL NUMBER" if it is new; or NV_NONE. */
uint32_t nv_reader_stream(nv_trace_reader *reader, uint64_t key, const char *label, uint32_t number,
                          nv_error *error);

/* The group with this name and these ranks. With no ranks, they are settled once every file is read: those
 * that a file of groups lists under the name, or else all. */
uint32_t nv_reader_group(nv_trace_reader *reader, const char *name, const nv_indices *ranks);

/* Fails once `group_ranks` is over its limit. */
bool nv_reader_check_groups(const nv_trace_reader *reader, nv_error *error);

/* Counts an operation toward the warning "CAUSE (N of them): NAMES". `cause` is a literal. */
void nv_reader_note(nv_trace_reader *reader, uint32_t operation, const char *cause);

/* The collective that a tool calls by this name, in any case and with any suffix; or NV_COLLECTIVE_COUNT. */
nv_collective_kind nv_reader_collective(const char *name);

/* Checks a figure against the limits. */
bool nv_reader_time(double time_us, int64_t *time_ps, nv_error *error);
bool nv_reader_size(double size_bytes, uint64_t *checked_bytes, nv_error *error);

/* ---- The readers. Their failures begin with the path. ---- */

bool nv_read_chakra(nv_trace_reader *reader, nv_byte_stream *stream, nv_error *error);
bool nv_read_aicb(nv_trace_reader *reader, const char *path, const char *text, nv_error *error);
/* A profile, a host trace or a file of groups. Other JSON leaves `is_known` false. */
bool nv_read_json_trace(nv_trace_reader *reader, nv_byte_stream *stream, bool *is_known, nv_error *error);

/* ---- Once every file is read and the ranks are known ---- */

/* Gives the All-to-Alls of profiles the splits in their host traces. */
void nv_apply_host_traces(nv_trace_reader *reader);
/* Settles the groups, and joins the ranks' operations into calls. */
bool nv_match_calls(nv_trace_reader *reader, nv_error *error);

#endif
