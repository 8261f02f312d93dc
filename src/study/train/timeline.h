/* A step over time: in outline for its page, and operation by operation for a trace. */
#ifndef NV_STUDY_TRAIN_TIMELINE_H
#define NV_STUDY_TRAIN_TIMELINE_H

#include "study/train/step.h"

void nv_step_draw_timeline(nv_text *html, const nv_job *job, const nv_training_step *step);

/* Adds a Chrome trace, and returns how many operations it had no room for. */
uint32_t nv_step_write_trace(nv_text *json, const nv_job *job, const nv_training_step *step);

#endif
