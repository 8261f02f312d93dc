/* What `train` and `availability` both start from: a machine and a job file, with --set shared out. */
#ifndef NV_STUDY_TRAIN_INPUTS_H
#define NV_STUDY_TRAIN_INPUTS_H

#include "base/option/config.h"
#include "workload/job.h"

typedef struct {
    const char *source;   /* of the topology */
    const char *job_path; /* NULL if there is no job */
    nv_strings settings;  /* of both, as given */
    nv_topology *topology;
    nv_job job;
} nv_job_inputs;

/* What a command wants of a study besides its result. Any member may be NULL. */
typedef struct {
    void (*progress)(void *self, double done_share);
    void *self;
    nv_text *html;
    nv_strings *warnings;
} nv_study_extras;

/* Reads the keys "topology", "job" and "set". `config` outlives `inputs`; free those whatever the outcome. */
bool nv_job_inputs_load(const nv_config *config, nv_job_inputs *inputs, nv_error *error);
void nv_job_inputs_free(nv_job_inputs *inputs);

/* A new result, whose "config" has those keys. */
cJSON *nv_job_inputs_result(const nv_job_inputs *inputs, const char *format, cJSON **config);

void nv_study_warn_all(const nv_study_extras *extras, const nv_strings *warnings);

#endif
