/* Reads the output of nccl-tests as people really save it. docs/compare.md lists the forms. */
#ifndef NV_STUDY_MEASURED_NCCL_LOG_H
#define NV_STUDY_MEASURED_NCCL_LOG_H

#include "base/limits.h"
#include "base/text/text.h"
#include "collective/collective.h"
#include "study/measured/link_readings.h"
#include "study/measured/nccl_facts.h"

enum {
    NV_LOG_MAX_RANKS = 1 << 20,
};

typedef struct {
    uint32_t line;
    uint64_t size_bytes;
    uint64_t count;                       /* elements in one rank's part */
    double time_us, algbw_gbs, busbw_gbs; /* out of place */
    char datatype[12];
    char op[12];  /* empty without that column */
    int32_t root; /* -1 for none */
    bool has_root_column;
    bool checked, checked_in_place; /* the error column holds a number, not N/A */
    bool has_in_place;
    bool has_wrong_values;
} nv_nccl_row;

typedef struct {
    uint32_t host; /* numbered in order of appearance */
    uint32_t device;
    uint32_t group; /* of NCCL_TESTS_SPLIT */
} nv_nccl_rank;

/* Rows that ran together, and what the lines around them say. Text is empty, and a count 0, if unsaid. */
typedef struct {
    uint32_t first_row, row_count;
    uint32_t first_rank, listed_ranks; /* the device list, as far as it has no gap */
    uint32_t stated_ranks;             /* by the highest rank listed, or by NCCL's messages */
    uint32_t first_host, host_count;
    uint32_t group_count;                  /* in the device list */
    uint32_t facts;                        /* an index */
    uint32_t graph_launches, registration; /* -G and -R */
    bool repeats_rank_0;                   /* as when processes built without MPI each run alone */
    uint32_t gpus_per_thread;
    char test[32];                         /* "all_reduce", from all_reduce_perf */
    char logged_test[32];                  /* "AllReduce", from NCCL's messages */
    char gpu_name[64], other_gpu_name[64]; /* of rank 0, and of a rank that differs from it */
    char algo[24], proto[24]; /* as forced, or as NCCL logged for every row; "auto" if they varied */
    bool has_header, has_op_column;
    bool found_wrong_values;
    bool has_failed; /* by those, or by a crash */
} nv_nccl_table;

typedef struct {
    char *name;
    NV_ARRAY(nv_nccl_table) tables;
    NV_ARRAY(nv_nccl_row) rows;
    NV_ARRAY(nv_nccl_rank) ranks;
    nv_strings hosts;
    NV_ARRAY(nv_nccl_facts) facts;
    nv_strings unused_variables;
    nv_link_readings readings;
    nv_indices unread_lines; /* that look like rows but could not be read */
    char *failure;           /* a sentence that quotes where a test first failed, or NULL */
} nv_nccl_log;

/* A log with neither a readable row nor a reading of a link is NV_BAD_INPUT. `name` stands for the bytes in
 * messages. */
nv_nccl_log *nv_nccl_log_read(const char *path, nv_error *error);
nv_nccl_log *nv_nccl_log_parse(const void *bytes, size_t count, const char *name, nv_error *error);
void nv_nccl_log_free(nv_nccl_log *log);

/* Which run a table records. */
typedef struct {
    nv_collective_kind collective; /* NV_COLLECTIVE_COUNT while unknown */
    uint32_t rank_count;           /* of one group; 0 while unknown */
} nv_nccl_run;

/* Fills in what `run` leaves unknown, from the table's own text and arithmetic, and checks the rest against
 * them. Where several rank counts fit, `machine_gpus` settles it if it is one of them. Whatever it had to
 * assume is added to `notes`; where it cannot tell, the error names the option that would. */
bool nv_nccl_identify(const nv_nccl_log *log, const nv_nccl_table *table, uint32_t machine_gpus,
                      nv_nccl_run *run, nv_strings *notes, nv_error *error);

#endif
