/* Turns a step's operations into spans on tracks. */
#include "study/train/timeline.h"

#include "report/page/page.h"
#include "report/spans_trace.h"
#include "study/train/report.h"

enum {
    MAX_STAGES_DRAWN = 16
};

typedef struct {
    const nv_training_step *step;
    NV_ARRAY(nv_chart_span) spans;
    nv_strings texts; /* that the spans point to */
} drawing;

static nv_chart_span span_of(const nv_training_step *step, uint32_t index, const char *track,
                             const char *name)
{
    int64_t end_ps = step->timing.ends_ps[index];
    return (nv_chart_span){track, name, (double)(end_ps - step->timing.durations_ps[index]) / NV_MS,
                           (double)end_ps / NV_MS, NULL};
}

static const char *name_of(const nv_training_step *step, const nv_operation *operation)
{
    if (operation->wave != NV_NONE)
        return nv_step_collective_name(step, operation);
    if (!step->built)
        return "compute";
    return operation->micro_batch == NV_NONE ? "optimizer" : operation->backward ? "backward" : "forward";
}

static const char *note_of(drawing *picture, const nv_operation *operation)
{
    return operation->micro_batch == NV_NONE || operation->background
               ? NULL
               : nv_strings_keep(&picture->texts, nv_format("micro-batch %u", operation->micro_batch));
}

static void add_listed_operations(drawing *picture, const nv_job *job)
{
    const nv_training_step *step = picture->step;
    for (uint32_t i = 0; i < job->operation_names.count; i++)
        NV_PUSH(picture->spans, span_of(step, i, job->operation_names.items[i],
                                        name_of(step, &step->graph->operations.items[i])));
}

/* For NV_WORK_COMPUTE a span is a pass, with the collectives inside it. Otherwise it is an unbroken run of
 * one collective. */
static void add_outline(drawing *picture, uint32_t stage, nv_work work)
{
    const nv_training_step *step = picture->step;
    bool passes = work == NV_WORK_COMPUTE;
    const char *track =
        nv_strings_keep(&picture->texts, nv_format("stage %u %s", stage, passes ? "" : nv_work_names[work]));
    const nv_operation *previous = NULL;
    for (uint32_t i = 0; i < step->graph->operations.count; i++) {
        const nv_operation *operation = &step->graph->operations.items[i];
        if (operation->stage != stage ||
            (passes ? operation->work > NV_WORK_EXPERT : operation->work != work))
            continue;
        nv_operation pass = *operation;
        pass.wave = passes ? NV_NONE : pass.wave;
        nv_chart_span span = span_of(step, i, track, name_of(step, &pass));
        nv_chart_span *last = previous ? &picture->spans.items[picture->spans.count - 1] : NULL;
        if (last && last->name == span.name &&
            (passes ? previous->micro_batch == operation->micro_batch : last->end >= span.start)) {
            last->end = NV_MAX(last->end, span.end);
            continue;
        }
        span.note = passes ? note_of(picture, operation) : NULL;
        NV_PUSH(picture->spans, span);
        previous = operation;
    }
}

static nv_timeline_chart chart_of(const drawing *picture, const char *title)
{
    return (nv_timeline_chart){title, "ms", (double)picture->step->timing.step_ps / NV_MS,
                               picture->spans.items, picture->spans.count};
}

static void release(drawing *picture)
{
    free(picture->spans.items);
    nv_strings_free(&picture->texts);
}

void nv_step_draw_timeline(nv_text *html, const nv_job *job, const nv_training_step *step)
{
    drawing picture = {.step = step};
    for (uint32_t stage = 0; stage < NV_MIN(step->layout.pipeline, MAX_STAGES_DRAWN); stage++) {
        add_outline(&picture, stage, NV_WORK_COMPUTE);
        add_outline(&picture, stage, job->model.phase == NV_PHASE_TRAINING ? NV_WORK_DATA : NV_WORK_CACHE);
    }
    add_listed_operations(&picture, job);
    nv_timeline_chart chart = chart_of(&picture, "The step");
    nv_draw_timeline(&chart, html);
    if (step->layout.pipeline > MAX_STAGES_DRAWN)
        nv_page_paragraph(html, "Only the first %d of %u stages are drawn.", MAX_STAGES_DRAWN,
                          step->layout.pipeline);
    release(&picture);
}

/* Tells apart the operations of one kind that may run at the same time. */
static const char *stream_of(const nv_training_step *step, const nv_operation *operation)
{
    if (operation->work == NV_WORK_PIPELINE)
        return operation->backward ? " backward" : " forward";
    bool leaves =
        operation->work == NV_WORK_EXPERT && step->timing.choices[operation->wave].tier != NV_TIER_NVLINK;
    return leaves ? " between domains" : "";
}

/* The operations are in the order that they were built, pass by pass, so a cut loses the end of the step. */
uint32_t nv_step_write_trace(nv_text *json, const nv_job *job, const nv_training_step *step)
{
    drawing picture = {.step = step};
    for (uint32_t i = 0; step->built && i < NV_MIN(step->graph->operations.count, NV_TRACE_SPANS); i++) {
        const nv_operation *operation = &step->graph->operations.items[i];
        const char *track = nv_strings_keep(&picture.texts, nv_format("stage %u %s%s", operation->stage,
                                                                      nv_work_names[operation->work],
                                                                      stream_of(step, operation)));
        nv_chart_span span = span_of(step, i, track, name_of(step, operation));
        span.note = note_of(&picture, operation);
        NV_PUSH(picture.spans, span);
    }
    add_listed_operations(&picture, job);
    nv_timeline_chart chart = chart_of(&picture, job->name);
    uint32_t left_out = step->graph->operations.count - chart.count;
    nv_write_spans_trace(&chart, left_out, json);
    release(&picture);
    return left_out;
}
