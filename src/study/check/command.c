/* `nvsim check`: reruns baselines, and reports how far each point moved. */
#include "base/text/file.h"
#include "report/fields.h"
#include "report/output.h"
#include "study/check/check.h"
#include "study/check/report.h"
#include "study/sweep/stored.h"

typedef struct {
    nv_study study;
    nv_strings paths;
    double tolerance;
    bool update;
    nv_baseline *baselines;
    uint32_t count; /* of those opened */
} checks;

static void add_counts(cJSON *json, uint32_t points, uint32_t failed_points)
{
    cJSON_AddStringToObject(json, "status", failed_points > 0 ? "failed" : "ok");
    cJSON_AddNumberToObject(json, "points", points);
    cJSON_AddNumberToObject(json, "failed_points", failed_points);
}

/* Takes `results`. */
static cJSON *check_json(const checks *all, cJSON *results)
{
    cJSON *baselines = cJSON_CreateArray();
    uint32_t points = 0;
    uint32_t failed_points = 0;
    for (const nv_baseline *baseline = all->baselines; baseline < all->baselines + all->count; baseline++) {
        cJSON *json = nv_add_row(baselines);
        cJSON_AddStringToObject(json, "baseline", baseline->path);
        add_counts(json, baseline->point_count, baseline->failed_count);
        cJSON_AddBoolToObject(json, "updated", all->update && !baseline->failure);
        if (baseline->failure)
            cJSON_AddStringToObject(json, "error", baseline->failure);
        points += baseline->point_count;
        failed_points += baseline->failed_count;
    }
    cJSON *check = nv_report_create("nvsim-check");
    nv_report_add_figure(check, "tolerance_pct", 100 * all->tolerance);
    add_counts(check, points, failed_points);
    cJSON_AddItemToObject(check, "baselines", baselines);
    cJSON_AddItemToObject(check, "results", results);
    return check;
}

/* Replaces each sweep folder among the paths by the files of its points. */
static bool list_files(checks *all, nv_error *error)
{
    nv_strings given = all->paths;
    all->paths = (nv_strings){0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < given.count; i++) {
        const char *path = given.items[i];
        uint32_t failed_count = 0;
        if (all->update && nv_is_inline_json(path))
            ok = nv_config_fail(all->study.config, "update", error,
                                "an inline baseline has no file to rewrite");
        else if (!nv_is_folder(path))
            nv_strings_add(&all->paths, path);
        else if (all->update)
            ok = nv_config_fail(all->study.config, "update", error,
                                "%s is a folder; to renew a sweep, delete it and run the sweep again", path);
        else
            ok = nv_stored_sweep_list(path, &all->paths, &failed_count, error);
        if (failed_count > 0)
            nv_study_warn(&all->study, "%s: %u of its points had failed, and are not checked", path,
                          failed_count);
    }
    nv_strings_free(&given);
    return ok &&
           (all->paths.count > 0 || nv_fail(error, NV_BAD_INPUT, "there is no finished point to check"));
}

static bool open_all(nv_study *study, nv_error *error)
{
    checks *all = (checks *)study;
    if (!list_files(all, error))
        return false;
    all->baselines = NV_NEW(nv_baseline, all->paths.count);
    while (all->count < all->paths.count) {
        const char *path = all->paths.items[all->count];
        if (!nv_baseline_open(path, study->config, &all->baselines[all->count++], error) ||
            (all->update && !nv_output_check(path, error)))
            return false;
    }
    return true;
}

static bool conclude(const checks *all, nv_error *error)
{
    uint32_t failed = 0;
    for (uint32_t i = 0; i < all->count; i++) {
        const nv_baseline *baseline = &all->baselines[i];
        if (all->update && baseline->failure)
            return nv_fail(error, NV_JOB_FAILED, "%s was not updated: %s", baseline->path, baseline->failure);
        failed += baseline->failed_count > 0;
    }
    if (failed == 0 || all->update)
        return true;
    return nv_fail(error, NV_OUT_OF_TOLERANCE,
                   "%u of %u baseline%s failed; if the change is meant, accept it with --update", failed,
                   all->count, all->count == 1 ? "" : "s");
}

static bool rerun_all(nv_study *study, nv_error *error)
{
    checks *all = (checks *)study;
    nv_progress progress = nv_study_stage(study, "checking");
    cJSON *points = cJSON_CreateArray();
    bool ok = true;
    for (uint32_t i = 0; ok && i < all->count; i++) {
        nv_baseline *baseline = &all->baselines[i];
        nv_progress_report(progress, (double)i / all->count);
        ok = nv_baseline_check(baseline, all->tolerance, points, error);
        for (uint32_t w = 0; w < baseline->warnings.count; w++)
            nv_study_warn(study, "%s: %s", baseline->path, baseline->warnings.items[w]);
        ok = ok && (!all->update || baseline->failure || nv_baseline_update(baseline, error));
    }
    study->document = check_json(all, points);
    (void)conclude(all, &study->outcome);
    return ok;
}

static void render_junit(void *study, nv_text *xml)
{
    nv_check_junit(((nv_study *)study)->document, xml);
}

static void render_page(void *study, nv_text *html)
{
    nv_check_page(((nv_study *)study)->document, html);
}

static void release(nv_study *study)
{
    checks *all = (checks *)study;
    for (uint32_t i = 0; i < all->count; i++)
        nv_baseline_free(&all->baselines[i]);
    free(all->baselines);
}

static const nv_option_group check_options = {
    .title = "Check",
    .rows =
        (const nv_option[]){
            {"baselines", NV_FIELD(texts, checks, paths), .operand = true, .repeats = true, .is_input = true,
             .missing = "no \"baselines\" are given; name the saved results to rerun",
             .value = "BASELINE.json|SWEEP"},
            {"tolerance", NV_FIELD(share, checks, tolerance), .by_default = "2%", .value = "PERCENT",
             .help = "how far a point may move, either way"},
            NV_PAGE_ROW(render_page),
            NV_FILE_ROW("junit", .render = render_junit,
                        .help = "also write JUnit XML, with a case for each point"),
            {"update", NV_FIELD(flag, checks, update),
             .help = "accept the change: rewrite each baseline with today's result"},
            NV_JOBS_ROW,
            {0},
        },
};

const nv_command nv_check_command = {
    .name = "check",
    .summary = "rerun saved results, and fail on drift",
    .description =
        "Reruns what each saved result records against today's topology file, prints the points that "
        "moved, and exits with 1 if any is beyond tolerance, missing or not a number. Any JSON "
        "result of run, train, availability, replay, share, load or link is a baseline.",
    .examples =
        {
            {"nvsim run dgx_h100 --sizes 1M,1G --output baseline.json", "save a baseline"},
            {"nvsim check baseline.json --tolerance 1% --junit report.xml", "guard it in CI"},
            {"nvsim check baseline.json --update", "accept a change"},
        },
    .groups = {&check_options, &nv_machine_options, &nv_report_options},
    .study_bytes = sizeof(checks),
    .prepare = open_all,
    .run = rerun_all,
    .write_document = nv_check_text,
    .release = release,
    .rows = "results",
};
