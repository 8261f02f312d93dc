/* Draws a training step's page: its timeline and where its time goes. */
#include "study/train/report.h"

#include "base/units.h"
#include "report/chart/chart.h"
#include "report/fields.h"
#include "report/page/page.h"
#include "study/train/timeline.h"

enum {
    MAX_LAYOUTS_DRAWN = 12
};

static void draw_time(nv_text *html, const nv_training_step *step)
{
    nv_strings names = {0};
    nv_bar bars[NV_WORK_COUNT + 1] = {{"compute", (double)step->compute_ps / NV_MS, NULL}};
    uint32_t count = 1;
    if (step->bubble_ps > 0)
        bars[count++] = (nv_bar){"pipeline bubble", (double)step->bubble_ps / NV_MS, NULL};
    for (nv_work work = NV_WORK_TENSOR; work < NV_WORK_COUNT; work++)
        if (step->exposed_ps[work] > 0)
            bars[count++] = (nv_bar){nv_strings_keep(&names, nv_format("exposed: %s", nv_work_names[work])),
                                     (double)step->exposed_ps[work] / NV_MS, NULL};
    nv_draw_bars(&(nv_bar_chart){"Where the time goes", "ms", bars, count}, html);
    nv_strings_free(&names);
}

static void draw_memory(nv_text *html, const nv_memory_use *use, double capacity_gb)
{
    nv_bar bars[] = {{"weights", use->weights_bytes / 1e9, NULL},
                     {"gradients", use->gradients_bytes / 1e9, NULL},
                     {"optimizer", use->optimizer_bytes / 1e9, NULL},
                     {"KV cache", use->cache_bytes / 1e9, NULL},
                     {"activations", use->activations_bytes / 1e9, NULL},
                     {"free", capacity_gb - use->total_bytes / 1e9, NULL}};
    uint32_t count = 0;
    for (size_t i = 0; i < NV_COUNT(bars); i++)
        if (bars[i].value > 0)
            bars[count++] = bars[i];
    nv_draw_bars(&(nv_bar_chart){"Memory of the fullest GPU", "GB", bars, count}, html);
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
        bars[count++] = (nv_bar){nv_strings_keep(&names, name), nv_number(row, "step_ms"), NULL};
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
    nv_text layout = {0}, method = {0};
    if (step->built)
        nv_step_describe_layout(&layout, document);
    nv_page_begin(html, title, layout.chars);
    free(title);
    nv_text_free(&layout);

    nv_page_section(html, "Summary");
    nv_page_figure(html, "Step time", "%s", nv_show_time(step->timing.step_ps).text);
    nv_page_figure(html, "Exposed communication", "%s", nv_show_time(nv_step_exposed_ps(step)).text);
    if (step->built) {
        nv_page_figure(html, "Pipeline bubble", "%s", nv_show_time(step->bubble_ps).text);
        nv_page_figure(html, "Rate per GPU", "%.0f TFLOP/s", step->tflops_per_gpu);
        nv_page_figure(html, "MFU", "%.1f%%", 100 * step->mfu);
    }
    if (nv_member(document, "phase")) {
        nv_page_figure(html, "Time per token", "%s",
                       nv_show_time(step->timing.step_ps / nv_model_new_tokens(&job->model)).text);
        nv_page_figure(html, "Fabric's share", "%.1f%%", 100 * nv_number(document, "fabric_share"));
    }
    if (step->checkpoint_ps > 0)
        nv_page_figure(html, "Checkpoint write", "%s", nv_show_time(step->checkpoint_ps).text);
    nv_page_warnings(html, &step->timing.warnings);
    nv_step_describe_method(&method, document);
    nv_page_paragraph(html, "%s", method.chars);
    nv_text_free(&method);
    draw_time(html, step);
    if (step->built)
        draw_memory(html, &step->memory, nv_number(nv_member(document, "memory"), "capacity_gb"));

    nv_page_section(html, "Schedule");
    nv_step_draw_timeline(html, job, step);
    nv_page_section(html, "Communication");
    nv_page_table(html, nv_member(document, step->built ? "collectives" : "operations"),
                  step->built ? collective_keys : operation_keys);
    cJSON *tiers = nv_step_tier_rows(document);
    nv_page_table(html, tiers, NULL);
    cJSON_Delete(tiers);
    if (nv_member(document, "layouts"))
        add_layouts(html, nv_member(document, "layouts"));
    nv_page_end_with_config(html, document);
}
