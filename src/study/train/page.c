/* Draws a training step's page: its timeline and where its time goes. */
#include "study/train/report.h"

#include "base/units.h"
#include "report/chart/chart.h"
#include "report/fields.h"
#include "report/page/page.h"

enum {
    MAX_STAGES_DRAWN = 16,
    MAX_LAYOUTS_DRAWN = 12
};

typedef struct {
    NV_ARRAY(nv_chart_span) spans;
    nv_strings texts; /* that the spans point to */
} drawing;

static const char *keep(nv_strings *texts, char *text)
{
    NV_PUSH(*texts, text);
    return text;
}

static nv_chart_span span_of(const nv_training_step *step, uint32_t operation)
{
    int64_t end_ps = step->timing.ends_ps[operation];
    return (nv_chart_span){.start = (double)(end_ps - step->timing.durations_ps[operation]) / NV_MS,
                           .end = (double)end_ps / NV_MS};
}

/* A span for each pass, with the collectives inside it, and one for each unbroken run of gradient buckets. */
static void add_stage(drawing *picture, const nv_training_step *step, uint32_t stage, bool gradients)
{
    const char *track =
        keep(&picture->texts, nv_format(gradients ? "stage %u gradients" : "stage %u", stage));
    const nv_operation *previous = NULL;
    for (uint32_t i = 0; i < step->graph->operations.count; i++) {
        const nv_operation *operation = &step->graph->operations.items[i];
        if (operation->stage != stage ||
            (gradients ? operation->work != NV_WORK_DATA : operation->work > NV_WORK_EXPERT))
            continue;
        nv_chart_span span = span_of(step, i);
        nv_chart_span *last = previous ? &picture->spans.items[picture->spans.count - 1] : NULL;
        if (last && (gradients ? last->end >= span.start
                               : previous->micro_batch == operation->micro_batch &&
                                     previous->backward == operation->backward)) {
            last->end = span.end;
            continue;
        }
        span.track = track;
        span.name = gradients ? "gradient reduction" : operation->backward ? "backward" : "forward";
        span.note =
            gradients ? NULL : keep(&picture->texts, nv_format("micro-batch %u", operation->micro_batch));
        NV_PUSH(picture->spans, span);
        previous = operation;
    }
}

static void draw_schedule(nv_text *html, const nv_job *job, const nv_training_step *step)
{
    drawing picture = {0};
    for (uint32_t stage = 0; stage < NV_MIN(step->layout.pipeline, MAX_STAGES_DRAWN); stage++) {
        add_stage(&picture, step, stage, false);
        add_stage(&picture, step, stage, true);
    }
    for (uint32_t i = 0; i < job->operation_names.count; i++) {
        const nv_operation *operation = &step->graph->operations.items[i];
        nv_chart_span span = span_of(step, i);
        span.track = job->operation_names.items[i];
        span.name = operation->wave == NV_NONE
                        ? "compute"
                        : nv_collective_names[step->graph->waves.items[operation->wave].collective.kind];
        NV_PUSH(picture.spans, span);
    }
    nv_timeline_chart chart = {"The step", "ms", (double)step->timing.step_ps / NV_MS, picture.spans.items,
                               picture.spans.count};
    nv_draw_timeline(&chart, html);
    if (step->layout.pipeline > MAX_STAGES_DRAWN)
        nv_page_paragraph(html, "Only the first %d of %u stages are drawn.", MAX_STAGES_DRAWN,
                          step->layout.pipeline);
    free(picture.spans.items);
    nv_strings_free(&picture.texts);
}

static void draw_time(nv_text *html, const nv_training_step *step)
{
    nv_strings names = {0};
    nv_bar bars[NV_WORK_COUNT + 1] = {{"compute", (double)step->compute_ps / NV_MS, NULL}};
    uint32_t count = 1;
    if (step->bubble_ps > 0)
        bars[count++] = (nv_bar){"pipeline bubble", (double)step->bubble_ps / NV_MS, NULL};
    for (nv_work work = NV_WORK_TENSOR; work < NV_WORK_COUNT; work++)
        if (step->exposed_ps[work] > 0)
            bars[count++] = (nv_bar){keep(&names, nv_format("exposed: %s", nv_work_names[work])),
                                     (double)step->exposed_ps[work] / NV_MS, NULL};
    nv_draw_bars(&(nv_bar_chart){"Where the time goes", "ms", bars, count}, html);
    nv_strings_free(&names);
}

static void draw_memory(nv_text *html, const nv_memory_use *use, double capacity_gb)
{
    nv_bar bars[] = {{"weights", use->weights_bytes / 1e9, NULL},
                     {"gradients", use->gradients_bytes / 1e9, NULL},
                     {"optimizer", use->optimizer_bytes / 1e9, NULL},
                     {"activations", use->activations_bytes / 1e9, NULL},
                     {"free", NV_MAX(capacity_gb - use->total_bytes / 1e9, 0), NULL}};
    nv_draw_bars(&(nv_bar_chart){"Memory of the fullest GPU", "GB", bars, NV_COUNT(bars)}, html);
}

static void add_layouts(nv_text *html, const cJSON *layouts)
{
    nv_strings names = {0};
    nv_bar bars[MAX_LAYOUTS_DRAWN];
    uint32_t count = 0;
    for (const cJSON *row = layouts->child; nv_member(row, "rank") && count < MAX_LAYOUTS_DRAWN;
         row = row->next) {
        char *name = nv_format("TP %.0f, PP %.0f, DP %.0f, EP %.0f", nv_number(row, "tensor"),
                               nv_number(row, "pipeline"), nv_number(row, "data"), nv_number(row, "expert"));
        bars[count++] = (nv_bar){keep(&names, name), nv_number(row, "step_ms"), NULL};
    }
    nv_page_section(html, "Layouts");
    nv_draw_bars(&(nv_bar_chart){"Step time of the fastest", "ms", bars, count}, html);
    nv_page_table(html, layouts, NULL);
    nv_strings_free(&names);
}

void nv_step_write_page(nv_text *html, const cJSON *document, const nv_job *job, const nv_training_step *step)
{
    static const char *const operation_keys[] = {"name",     "collective", "gpus",    "size_bytes", "algo",
                                                 "start_ms", "end_ms",     "time_ms", "alone_ms",   NULL};
    static const char *const collective_keys[] = {"kind", "collective", "gpus",     "size_bytes", "count",
                                                  "algo", "proto",      "alone_ms", "time_ms",    NULL};
    char *title = nv_format("%s on %s", job->name, nv_string(document, "machine"));
    char *layout =
        nv_format("%u GPUs = tensor %u x pipeline %u x data %u; expert %u", nv_layout_gpus(step->layout),
                  step->layout.tensor, step->layout.pipeline, step->layout.data, step->layout.expert);
    nv_page_begin(html, title, step->built ? layout : NULL);
    free(title);
    free(layout);

    nv_page_section(html, "Summary");
    nv_page_figure(html, "Step time", "%s", nv_show_time(step->timing.step_ps).text);
    nv_page_figure(html, "Exposed communication", "%s", nv_show_time(nv_step_exposed_ps(step)).text);
    if (step->built) {
        nv_page_figure(html, "Pipeline bubble", "%s", nv_show_time(step->bubble_ps).text);
        nv_page_figure(html, "MFU", "%.1f%%", 100 * step->mfu);
    }
    if (step->checkpoint_ps > 0)
        nv_page_figure(html, "Checkpoint write", "%s", nv_show_time(step->checkpoint_ps).text);
    for (uint32_t i = 0; i < step->timing.warnings.count; i++)
        nv_page_warning(html, step->timing.warnings.items[i]);
    nv_page_paragraph(html, "Compute time is an input. Communication is simulated.");
    draw_time(html, step);
    if (step->built)
        draw_memory(html, &step->memory, nv_number(nv_member(document, "memory"), "capacity_gb"));

    nv_page_section(html, "Schedule");
    draw_schedule(html, job, step);
    nv_page_section(html, "Communication");
    nv_page_table(html, nv_member(document, step->built ? "collectives" : "operations"),
                  step->built ? collective_keys : operation_keys);
    cJSON *tiers = nv_step_tier_rows(document);
    nv_page_table(html, tiers, NULL);
    cJSON_Delete(tiers);
    if (nv_member(document, "layouts"))
        add_layouts(html, nv_member(document, "layouts"));
    nv_page_section(html, "Configuration");
    nv_page_settings(html, nv_member(document, "config"));
    nv_page_end(html);
}
