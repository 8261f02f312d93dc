/* The options with which `nvsim run` adds open-loop traffic to its collectives. */
#include "base/text/suggest.h"
#include "study/run/options.h"

#define FIELD(kind, member) NV_FIELD(kind, nv_run_study, background.member)

bool nv_background_prepare(nv_study *study, nv_background *background, nv_error *error)
{
    if (!background->pattern_name)
        return true;
    nv_pattern_spec spec = {.hot_share = NV_USUAL_HOT_SHARE, .seed = study->sim.seed};
    uint32_t kind = 0;
    if (!nv_parse_choice(background->pattern_name, "pattern", nv_pattern_names, &kind, error))
        return nv_config_fail_in(study->config, "background", error);
    spec.kind = kind;
    if (background->matrix && kind != NV_PATTERN_MATRIX)
        return nv_config_fail(study->config, "background_matrix", error, "it needs --background matrix");
    if (background->traffic.size_bytes == 0)
        return nv_config_fail(study->config, "background_size", error, "a message needs at least one byte");
    if (!nv_pattern_prepare(spec, background->matrix, study->topology, &background->pattern, error))
        return nv_config_fail_in(study->config, "background", error);
    background->traffic.pattern = &background->pattern;
    background->traffic.burst = NV_USUAL_BURST;
    background->traffic.class_shares[background->traffic_class] = 1;
    background->traffic.seed = study->sim.seed;
    background->traffic.is_background = true;
    if (background->traffic_class > 0)
        nv_warn_of_equal_classes(study);
    return true;
}

static bool needs_background(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return ((const nv_run_study *)study)->background.pattern_name ||
           nv_config_fail(config, key, error, "it has no effect without --background PATTERN");
}

const nv_option_group nv_background_options = {
    .title = "Background traffic",
    .rows =
        (const nv_option[]){
            {"background", FIELD(text, pattern_name), .choices = nv_pattern_names, .value = "PATTERN",
             .help = "let every GPU also send this pattern of 'nvsim load' while the collective runs"},
            {"background_rate", FIELD(rate, traffic.offered), .by_default = "0.2",
             .applies = needs_background, .value = "SHARE", .help = "its share of a GPU's line rate"},
            {"background_size", FIELD(message, traffic.size_bytes), .by_default = "64K",
             .applies = needs_background, .value = "SIZE", .help = "the size of its messages"},
            {"background_arrivals", FIELD(choice, traffic.arrivals), .choices = nv_arrivals_names,
             .by_default = "poisson", .applies = needs_background, .value = "KIND",
             .help = "when its messages are created"},
            {"background_class", FIELD(count, traffic_class), .max = NV_TRAFFIC_CLASSES - 1,
             .by_default = "0", .applies = needs_background, .value = "N",
             .help = "its traffic class; the collective's is 0"},
            {"background_matrix", FIELD(text, matrix), .is_input = true, .applies = needs_background,
             .value = "FILE", .help = "the weights of the pattern 'matrix'"},
            {0},
        },
};
