/* A job as a trace describes it: the operations of each rank, matched into the calls that join them. A trace
 * knows no machine; build.h puts it on one.
 *
 * A rank without a file is taken to be like the nearest below it that has one, or else like the first. */
#ifndef NV_WORKLOAD_TRACE_TRACE_H
#define NV_WORKLOAD_TRACE_TRACE_H

#include "base/text/text.h"
#include "collective/collective.h"

typedef enum {
    NV_TRACE_CHAKRA,
    NV_TRACE_PROFILE,
    NV_TRACE_AICB,
} nv_trace_format;

/* In the enum's order. */
extern const char *const nv_trace_format_names[];

typedef enum {
    NV_TRACE_COMPUTE, /* on the GPU */
    NV_TRACE_HOST,    /* time that passes off the GPU */
    NV_TRACE_OPAQUE,  /* communication that cannot be simulated, and keeps its recorded time */
    NV_TRACE_COLLECTIVE,
    NV_TRACE_SEND,
    NV_TRACE_RECEIVE,
} nv_trace_kind;

typedef struct {
    nv_trace_kind kind;
    nv_collective_kind collective;
    uint32_t file;   /* that it came from */
    uint32_t name;   /* in `names` */
    uint32_t stream; /* of its file: what runs its operations one at a time; or NV_NONE */
    uint32_t first_dependency, dependency_count;
    uint32_t group;      /* of a collective; of a send or receive, its peer's rank */
    uint32_t tag;        /* of a send or receive; of an All-to-All, its entry in `splits`, or NV_NONE */
    uint32_t call;       /* of a collective, send or receive */
    int64_t gap_ps;      /* from the end of its dependencies to its start */
    int64_t duration_ps; /* as recorded, or 0 */
    union {
        uint64_t size_bytes; /* of communication: the rank's input, or in AICB the whole buffer */
        double flops;        /* of compute that has no duration */
    };
    int64_t recorded_end_ps; /* in a profile, from its file's `origin_us` */
} nv_trace_operation;

static inline bool nv_trace_communicates(nv_trace_kind kind)
{
    return kind >= NV_TRACE_COLLECTIVE;
}

/* One rank's file. */
typedef struct {
    char *path;
    uint32_t rank;
    uint32_t first_operation, operation_count;
    nv_strings streams; /* their names */

    /* Of a profile. */
    double origin_us;
    int64_t recorded_ps; /* from its origin to its end */
    uint32_t step_count; /* 0 if it marks none */
    double process;      /* the host's number for it */
} nv_trace_file;

typedef struct {
    char *name;
    nv_indices ranks;
    /* The ranks of each group in turn that has no file and is taken to make the same calls. */
    nv_indices like_ranks;
} nv_trace_group;

/* The name of the group of a sender and a receiver. */
#define NV_TRACE_PAIR_NAME "(pair)"

/* One collective, or one send with its receive, whose group is then the sender and the receiver. */
typedef struct {
    uint32_t group;
    uint32_t first_member, member_count; /* operations, of those ranks that have files; a send comes first */
} nv_trace_call;

/* The weights by which one rank's input to an All-to-All is shared among the group. */
typedef NV_ARRAY(double) nv_trace_split;

typedef struct {
    nv_trace_format format;
    uint32_t rank_count;
    NV_ARRAY(nv_trace_file) files;
    uint32_t *file_of_rank; /* its own, or that of the rank that it is like */
    NV_ARRAY(nv_trace_operation) operations;
    nv_indices dependencies; /* operations of the same file, earlier or later; NV_NONE is no dependency */
    NV_ARRAY(nv_trace_group) groups;
    NV_ARRAY(nv_trace_call) calls;
    nv_indices members;
    NV_ARRAY(nv_trace_split) splits;
    nv_strings names;
    nv_strings warnings; /* all that was assumed, or could not be simulated */
} nv_job_trace;

typedef struct {
    uint32_t rank_count;    /* 0 if the trace must give it */
    uint32_t element_bytes; /* for a trace that counts elements and names no type; 0 for the usual 2 */
    uint32_t gpu_count;     /* if not 0, the ranks of a trace that gives no count, when none is asked for */
} nv_trace_options;

/* Reads files, and folders of them, gzipped or not. Failures are NV_BAD_INPUT. Free `trace` either way. */
bool nv_job_trace_read(const nv_strings *paths, const nv_trace_options *options, nv_job_trace *trace,
                       nv_error *error);
void nv_job_trace_free(nv_job_trace *trace);

/* Adds the path, or if it is a folder the files in it that are not hidden, in order of name. */
bool nv_trace_list_files(const char *path, nv_strings *files, nv_error *error);

static inline bool nv_trace_has_file(const nv_job_trace *trace, uint32_t rank)
{
    return trace->files.items[trace->file_of_rank[rank]].rank == rank;
}

/* One of the operations of a call. */
static inline const nv_trace_operation *nv_trace_member(const nv_job_trace *trace, const nv_trace_call *call,
                                                        uint32_t member)
{
    return &trace->operations.items[trace->members.items[call->first_member + member]];
}

/* Adds "rank 3's 'NAME'". */
void nv_trace_name_operation(const nv_job_trace *trace, uint32_t operation, nv_text *text);

#endif
