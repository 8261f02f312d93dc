#include "cli/common.h"
#include "report/fields.h"
#include "report/output.h"
#include "study/check/check.h"
#include "study/check/report.h"

#define DEFAULT_TOLERANCE 0.02

typedef struct {
    const nv_args *args;
    double tolerance;
    bool update;
    nv_baseline *baselines;
    uint32_t count;
} checks;

static cJSON *point_json(const nv_baseline *baseline, const nv_checked_point *point)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "baseline", baseline->path);
    cJSON_AddStringToObject(json, "curve", point->curve);
    cJSON_AddStringToObject(json, "point", point->name);
    cJSON_AddStringToObject(json, "metric", point->metric);
    nv_report_add_figure(json, "saved", point->saved);
    nv_report_add_figure(json, "now", point->now);
    nv_report_add_rounded(json, "change_pct", 100 * point->change, 6);
    cJSON_AddStringToObject(json, "verdict", nv_point_verdict_names[point->verdict]);
    cJSON_AddStringToObject(json, "status", nv_point_fails(point) ? "failed" : "ok");
    return json;
}

static void add_counts(cJSON *json, uint32_t points, uint32_t failed_points)
{
    cJSON_AddStringToObject(json, "status", failed_points > 0 ? "failed" : "ok");
    cJSON_AddNumberToObject(json, "points", points);
    cJSON_AddNumberToObject(json, "failed_points", failed_points);
}

static cJSON *check_json(const checks *all)
{
    cJSON *baselines = cJSON_CreateArray();
    cJSON *results = cJSON_CreateArray();
    uint32_t points = 0;
    uint32_t failed_points = 0;
    for (const nv_baseline *baseline = all->baselines; baseline < all->baselines + all->count; baseline++) {
        cJSON *json = cJSON_CreateObject();
        cJSON_AddStringToObject(json, "baseline", baseline->path);
        add_counts(json, baseline->points.count, baseline->failed_count);
        cJSON_AddBoolToObject(json, "updated", all->update && !baseline->failure);
        if (baseline->failure)
            cJSON_AddStringToObject(json, "error", baseline->failure);
        cJSON_AddItemToArray(baselines, json);
        for (uint32_t i = 0; i < baseline->points.count; i++)
            cJSON_AddItemToArray(results, point_json(baseline, &baseline->points.items[i]));
        points += baseline->points.count;
        failed_points += baseline->failed_count;
    }
    cJSON *check = nv_report_create("nvsim-check");
    nv_report_add_figure(check, "tolerance_pct", 100 * all->tolerance);
    add_counts(check, points, failed_points);
    cJSON_AddItemToObject(check, "baselines", baselines);
    cJSON_AddItemToObject(check, "results", results);
    return check;
}

static bool open_all(checks *all, nv_error *error)
{
    for (uint32_t i = 0; i < all->count; i++) {
        const char *path = all->args->operands.items[i];
        if (!nv_baseline_open(path, &all->args->options, &all->baselines[i], error) ||
            (all->update && !nv_output_check(path, error)))
            return false;
    }
    return true;
}

static bool rerun_all(checks *all, nv_error *error)
{
    nv_progress progress = nv_progress_start("checking");
    bool ok = true;
    for (uint32_t i = 0; ok && i < all->count; i++) {
        nv_baseline *baseline = &all->baselines[i];
        nv_progress_update(&progress, (double)i / all->count);
        ok = nv_baseline_check(baseline, all->tolerance, error);
        nv_progress_clear(&progress);
        for (uint32_t w = 0; w < baseline->warnings.count; w++)
            nv_warn("%s: %s", baseline->path, baseline->warnings.items[w]);
        if (ok && all->update && !baseline->failure)
            ok = nv_baseline_update(baseline, error);
    }
    return ok;
}

static bool report(const checks *all, nv_error *error)
{
    cJSON *check = check_json(all);
    nv_text table = {0};
    nv_text xml = {0};
    nv_check_text(check, &table);
    nv_check_junit(check, &xml);
    bool ok = (!nv_args_has(all->args, "junit") || nv_cli_write(all->args, "junit", &xml, error)) &&
              nv_cli_report(all->args, &table, check, nv_member(check, "results"), error);
    nv_text_free(&table);
    nv_text_free(&xml);
    cJSON_Delete(check);
    return ok;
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

static bool check_command(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", "junit", NULL};
    checks all = {.args = args,
                  .tolerance = DEFAULT_TOLERANCE,
                  .update = nv_args_has(args, "update"),
                  .baselines = NV_NEW(nv_baseline, args->operands.count),
                  .count = args->operands.count};
    bool ok = nv_config_percent(&args->options, "tolerance", &all.tolerance, error) &&
              open_all(&all, error) && nv_cli_check_outputs(args, outputs, error) && rerun_all(&all, error) &&
              report(&all, error) && conclude(&all, error);
    for (uint32_t i = 0; i < all.count; i++)
        nv_baseline_free(&all.baselines[i]);
    free(all.baselines);
    return ok;
}

static const nv_option_group check_options = {
    "Check",
    (const nv_option[]){
        {.name = "tolerance",
         .value = "PERCENT",
         .help = "how far a point may move, either way (default 2%)"},
        {.name = "junit", .value = "FILE", .help = "also write JUnit XML, with a case for each point"},
        {.name = "update", .help = "accept the change: rewrite each baseline with today's result"},
        {.name = "jobs", .letter = 'j', .value = "N", .help = "worker processes (default: one per core)"},
        {0},
    },
};

const nv_command nv_command_check = {
    .name = "check",
    .operands = "BASELINE.json...",
    .summary = "rerun saved results, and fail on drift",
    .description =
        "Reruns what each saved result records against today's topology file, prints the points that "
        "moved, and exits with 1 if any is beyond tolerance, missing or not a number. Any JSON "
        "result of run, train or availability is a baseline.",
    .min_operands = 1,
    .max_operands = UINT32_MAX,
    .groups = {&check_options, &nv_topology_options, &nv_report_options},
    .examples =
        {
            {"nvsim run dgx_h100 --sizes 1M,1G --output baseline.json", "save a baseline"},
            {"nvsim check baseline.json --tolerance 1% --junit report.xml", "guard it in CI"},
            {"nvsim check baseline.json --update", "accept a change"},
        },
    .run = check_command,
};
