/* The options of `nvsim run`, and the struct that they fill. */
#ifndef NV_STUDY_RUN_OPTIONS_H
#define NV_STUDY_RUN_OPTIONS_H

#include "base/limits.h"
#include "study/load/background.h"
#include "study/run/report/page.h"
#include "study/run/report/trace.h"

typedef struct {
    nv_study study;
    nv_run_config config;
    nv_background background;
    /* These only decide config.sizes_bytes and config.gpus. */
    uint64_t min_bytes, max_bytes, step_bytes;
    uint32_t step_factor, gpu_count, thread_count;
    bool explain, links, events, counters, plot;

    nv_msccl *msccl;   /* or NULL */
    nv_run *run;       /* once it is prepared */
    nv_text table;     /* the part not yet printed */
    nv_run_page *page; /* or NULL */
    nv_trace *trace;   /* or NULL */
} nv_run_study;

extern const nv_command nv_run_command;
extern const nv_option_group nv_traffic_options, nv_nccl_tests_options, nv_exchange_options;

/* Types that the commands which read logs use too. */
extern const nv_option_type nv_collectives_option; /* nv_indices of nv_collective_kind, each once */
extern const nv_option_type nv_gpus_option;        /* nv_indices, empty for "all" */
extern const nv_option_type nv_message_option;     /* uint64_t bytes, up to NV_MAX_MESSAGE_BYTES */

#define NV_MAX_GPU_NUMBER (1 << 20)
#define NV_NGPUS_ROW(owner, member, phrase)                                                                  \
    {                                                                                                        \
        "ngpus", 'g', NV_FIELD(count, owner, member),                                                        \
            .min = 1, .max = NV_MAX_GPU_NUMBER, .saved = NV_SAVED_NEVER,                                     \
            .excludes = (const char *const[]){"gpus", NULL}, .value = "N", .help = (phrase),                 \
            .hint = "-g takes a count, and --gpus a list"                                                    \
    }

/* Fails, at "minbytes", if the sizes are the wrong way round. */
bool nv_check_size_order(const nv_config *config, uint64_t min_bytes, uint64_t max_bytes, nv_error *error);

#endif
