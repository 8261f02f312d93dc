/* A replay as JSON, as a table, as a page and as a Chrome trace. */
#ifndef NV_STUDY_REPLAY_REPORT_H
#define NV_STUDY_REPLAY_REPORT_H

#include "study/replay/replay.h"

/* Adds the replay's figures to a result. `step` is the timing of its job. */
void nv_replay_add_json(cJSON *document, const nv_topology *topology, const nv_replay *replay,
                        const nv_training_step *step);

/* These take such a result. */
void nv_replay_write_table(nv_text *out, const cJSON *document);
/* A sentence on how to read the recorded times; nothing if there are none. */
void nv_replay_describe_recording(nv_text *out, const cJSON *document);
void nv_replay_write_page(nv_text *html, const cJSON *document, const nv_strings *warnings,
                          const nv_replay *replay, const nv_job_timing *timing);

/* Adds a Chrome trace, and returns how many spans it had no room for. */
uint32_t nv_replay_write_trace(nv_text *json, const nv_replay *replay, const nv_job_timing *timing);

#endif
