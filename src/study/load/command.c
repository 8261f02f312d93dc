/* `nvsim load`: its options, and their checks. */
#include "base/limits.h"
#include "network/models.h"
#include "report/table.h"
#include "study/load/load.h"
#include "study/run/options.h"

#include <math.h>

#define FIELD(kind, member) NV_FIELD(kind, nv_load_study, member)

enum {
    LARGEST_BY_PACKETS = 64 << 10 /* the bytes of a message that `auto` simulates as packets */
};

static bool share_classes(nv_load_study *self, nv_error *error)
{
    double sum = 0;
    self->traffic.class_shares[0] = 1;
    for (uint32_t i = 0; i < self->class_shares.count; i++)
        sum += self->traffic.class_shares[i] = self->class_shares.items[i];
    if (self->class_shares.count > 0 && fabs(sum - 1) > 1e-6)
        return nv_config_fail(self->study.config, "classes", error,
                              "the shares add up to %g, and must make 1", sum);
    if (self->class_shares.count > 1)
        nv_warn_of_equal_classes(&self->study);
    return true;
}

static bool prepare(nv_study *study, nv_error *error)
{
    nv_load_study *self = (nv_load_study *)study;
    nv_open_loop *traffic = &self->traffic;
    if (study->sim.fidelity == NV_FIDELITY_FLOW)
        return nv_config_fail(study->config, "fidelity", error,
                              "flows have no queues, and so no latency under load; use packet or train");
    if (traffic->size_bytes == 0 && nv_config_find(study->config, "size"))
        return nv_config_fail(study->config, "size", error, "a message needs at least one byte");
    if (!nv_study_load(study, error))
        return false;
    nv_study_warn_all(study, &study->topology->warnings);
    self->pattern_spec.seed = traffic->seed = study->sim.seed;
    traffic->pattern = &self->pattern;
    traffic->warmup_ps = nv_round_ps(self->warmup_s * NV_SECOND);
    traffic->duration_ps = nv_round_ps(self->duration_s * NV_SECOND);
    traffic->brief_warmup = study->sim.faults.count > 0;
    if (!nv_pattern_prepare(self->pattern_spec, self->matrix, study->topology, &self->pattern, error))
        return nv_config_fail_in(study->config, self->matrix ? "matrix" : "pattern", error);
    return share_classes(self, error) && nv_simulate_check(study->topology, &study->sim, error);
}

static bool simulate(nv_study *study, nv_error *error)
{
    nv_load_study *self = (nv_load_study *)study;
    study->document = nv_report_create(study->command->format);
    cJSON_AddStringToObject(study->document, "machine", study->topology->name);
    cJSON_AddItemToObject(study->document, "config", nv_study_config(study));
    if (self->traffic.size_bytes == 0)
        self->traffic.size_bytes = nv_gpu_packet_bytes(study->topology);
    bool by_packets = self->traffic.size_bytes <= LARGEST_BY_PACKETS || nv_needs_packets(study->topology);
    if (study->sim.fidelity == NV_FIDELITY_AUTO)
        study->sim.fidelity = by_packets ? NV_FIDELITY_PACKET : NV_FIDELITY_TRAIN;
    if (study->sim.fidelity == NV_FIDELITY_TRAIN)
        nv_study_warn(study, "trains stretch buffers, so queues and latencies near saturation are rough; "
                             "--fidelity packet is exact");
    cJSON_AddStringToObject(study->document, "pattern", nv_pattern_names[self->pattern_spec.kind]);
    cJSON_AddStringToObject(study->document, "arrivals", nv_arrivals_names[self->traffic.arrivals]);
    cJSON_AddNumberToObject(study->document, "gpus", study->topology->gpu_count);
    cJSON_AddNumberToObject(study->document, "message_bytes", (double)self->traffic.size_bytes);
    nv_report_add_figure(study->document, "gpu_line_gbs", nv_gpu_line_gbs(study->topology, 0));
    return nv_load_simulate(self, error);
}

static void render_page(void *study, nv_text *html)
{
    nv_load_write_page(html, ((nv_study *)study)->document, &((nv_study *)study)->warnings);
}

static void release(nv_study *study)
{
    nv_pattern_free(&((nv_load_study *)study)->pattern);
}

/* --matrix without --pattern implies --pattern matrix. */
static bool follow_matrix(void *study, const nv_config *config, nv_error *error)
{
    nv_load_study *self = study;
    if (self->matrix && !nv_config_find(config, "pattern"))
        self->pattern_spec.kind = NV_PATTERN_MATRIX;
    return !self->matrix || self->pattern_spec.kind == NV_PATTERN_MATRIX ||
           nv_config_fail(config, "matrix", error, "it takes the place of --pattern; leave one of them out");
}

static bool needs_hotspot(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return ((const nv_load_study *)study)->pattern_spec.kind == NV_PATTERN_HOTSPOT ||
           nv_config_fail(config, key, error, "it has no effect with this --pattern");
}

static bool needs_hot_gpu(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return ((const nv_load_study *)study)->pattern_spec.kind == NV_PATTERN_INCAST ||
           needs_hotspot(study, config, key, error);
}

static bool needs_bursts(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return ((const nv_load_study *)study)->traffic.arrivals == NV_ARRIVALS_BURSTY ||
           nv_config_fail(config, key, error, "it has no effect without --arrivals bursty");
}

static const nv_option_group load_options = {
    "Load",
    (const nv_option[]){
        {"pattern", FIELD(choice, pattern_spec.kind), .choices = nv_pattern_names, .by_default = "uniform",
         .saved = NV_SAVED_ALWAYS, .value = "PATTERN", .help = "who sends to whom"},
        {"rates", FIELD(rates, rates), .max = NV_MAX_ROWS, .value = "LIST",
         .help = "offered loads, as shares of a GPU's line rate (default: find saturation, and the curve up "
                 "to it)"},
        {"size", FIELD(message, traffic.size_bytes), .value = "SIZE",
         .help = "the size of a message (default: one packet)"},
        {"arrivals", FIELD(choice, traffic.arrivals), .choices = nv_arrivals_names, .by_default = "poisson",
         .saved = NV_SAVED_ALWAYS, .value = "KIND", .help = "when messages are created"},
        {"burst", FIELD(number, traffic.burst), .min = 1, .max = 1e4, .by_default = NV_QUOTED(NV_USUAL_BURST),
         .applies = needs_bursts, .value = "N", .help = "bursty: the mean messages in a burst"},
        {"matrix", FIELD(text, matrix), .is_input = true, .value = "FILE",
         .help = "weights with a row for each sender and a column for each receiver"},
        {"hot_gpu", FIELD(count, pattern_spec.hot_gpu), .max = NV_MAX_GPUS, .by_default = "0",
         .applies = needs_hot_gpu, .value = "N", .help = "hotspot, incast: the GPU that the others send to"},
        {"hot_share", FIELD(rate, pattern_spec.hot_share), .by_default = NV_QUOTED(NV_USUAL_HOT_SHARE),
         .applies = needs_hotspot, .value = "SHARE", .help = "hotspot: the share of messages aimed at it"},
        {"classes", FIELD(rates, class_shares), .max = NV_TRAFFIC_CLASSES, .value = "LIST",
         .help = "split the load into traffic classes with these shares, the most urgent first"},
        {"warmup", FIELD(seconds, warmup_s), .min = 1e-9, .max = 1, .by_default = "auto",
         .value = "TIME|auto", .help = "the time before measuring"},
        {"duration", FIELD(seconds, duration_s), .min = 1e-6, .max = 1, .by_default = "auto",
         .value = "TIME|auto", .help = "the time measured at each rate"},
        {0},
    },
    .finish = follow_matrix,
};

static const nv_option_group page_options = {
    "Reports",
    (const nv_option[]){NV_PAGE_ROW(render_page), {0}},
    .unsaved = true,
};

const nv_command nv_load_command = {
    .name = "load",
    .summary = "measure latency and throughput under open-loop traffic",
    .description =
        "Offers synthetic traffic at a range of rates, and reports the load accepted, the latency, "
        "the fairness and the queues. Without --rates it finds where the fabric saturates.",
    .examples =
        {
            {"nvsim load dgx_h100", "the whole curve for uniform traffic"},
            {"nvsim load single_switch --set nvswitch.queueing=input_fifo", "head-of-line blocking"},
            {"nvsim load torus --pattern tornado --set nvlink.routing=ugal --rates 0.05,0.1",
             "a routing rule against its adversary"},
            {"nvsim load dgx_h100 --rates 0.5 --fault ber,on=gpu0,rate=1e-3", "what replays do to the tail"},
        },
    .groups = {&nv_topology_operand, &nv_machine_options, &load_options, &nv_simulation_options,
               &nv_report_options, &page_options},
    .study_bytes = sizeof(nv_load_study),
    .prepare = prepare,
    .run = simulate,
    .write_document = nv_load_write_table,
    .release = release,
    .rows = "results",
    .format = "nvsim-load",
    .key_fields = (const char *const[]){"pattern", "offered", NULL},
    .metric_fields = (const char *const[]){"accepted", "latency_mean_ns", "latency_p99_ns", NULL},
};
