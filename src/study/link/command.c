/* `nvsim link`: its options, the machine's link under each code, and its result. */
#include "report/fields.h"
#include "study/link/budget.h"
#include "study/link/report.h"
#include "study/sweep/sweep.h"

#include <inttypes.h>
#include <math.h>

#define FIELD(kind, member) NV_FIELD(kind, link_study, member)

/* The machine's link with one code and one depth of interleaving. */
typedef struct {
    const char *name;
    nv_link_spec spec;
} coded_link;

typedef struct {
    nv_study study;
    nv_strings codes, depths, rates; /* as given */
    uint32_t kind;
    char *target_text;
    nv_link_population links;
    nv_error_target target;
    NV_ARRAY(double) bers;
    NV_ARRAY(coded_link) coded;
} link_study;

/* The spec that most links of the kind share, or NULL; `count` is of all the kind's links. */
static const nv_link_spec *usual_spec(const nv_topology *topology, nv_link_kind kind, uint32_t *count)
{
    const nv_link_spec *usual = NULL;
    nv_map counts = {0};
    uint32_t most = 0;
    *count = 0;
    for (uint32_t index = 0; index < topology->link_count; index++) {
        nv_link link = nv_link_at(topology, index);
        if (link.spec->kind != kind)
            continue;
        uint32_t earlier = nv_map_get(&counts, (uintptr_t)link.spec),
                 alike = earlier == NV_NONE ? 1 : earlier + 1;
        nv_map_put(&counts, (uintptr_t)link.spec, alike);
        usual = alike > most ? link.spec : usual;
        most = NV_MAX(most, alike);
        ++*count;
    }
    nv_map_free(&counts);
    return usual;
}

/* The machine is loaded again, since a link's delay, buffers and time-out follow from its code. */
static bool add_coded_link(link_study *self, const char *code, const char *depth, nv_error *error)
{
    const nv_study *study = &self->study;
    nv_fec fec;
    uint64_t ways = 0;
    if (!nv_parse_fec(code, &fec, error))
        return nv_config_fail_in(study->config, "fec", error);
    if (!nv_parse_count(depth, 1, NV_MAX_FEC_INTERLEAVE, &ways, error))
        return nv_config_fail_in(study->config, "interleave", error);
    if (self->links.burst.ber > 0 && fec.n > NV_MAX_BURST_CODE_SYMBOLS)
        return nv_config_fail(study->config, "fec", error, "%s: with bursts, the limit is %d symbols", code,
                              NV_MAX_BURST_CODE_SYMBOLS);
    nv_strings settings = {0};
    nv_strings_add_all(&settings, &study->machine_settings);
    NV_PUSH(settings, nv_format("%s.fec=%s", nv_link_kind_names[self->kind], code));
    NV_PUSH(settings, nv_format("%s.fec_interleave=%" PRIu64, nv_link_kind_names[self->kind], ways));
    nv_topology *topology = nv_topology_load(study->source, &settings, error);
    nv_strings_free(&settings);
    if (!topology)
        return false;
    nv_link_spec spec = *usual_spec(topology, self->kind, &self->links.count);
    nv_topology_free(topology);
    NV_PUSH(self->coded, (coded_link){code, spec});
    return (spec.fec.n == fec.n && spec.fec.k == fec.k && spec.fec_interleave == ways) ||
           nv_config_fail(study->config, "fec", error,
                          "most of these links have a code or an interleaving set by name, which would win; "
                          "remove that setting");
}

static bool read_rates(link_study *self, nv_error *error)
{
    for (uint32_t i = 0; i < self->rates.count; i++) {
        double ber = 0;
        if (!nv_parse_number(self->rates.items[i], &ber, error))
            return nv_config_fail_in(self->study.config, "ber", error);
        if (ber < 0 || ber > 0.5)
            return nv_config_fail(self->study.config, "ber", error, "%g is not from 0 to 0.5", ber);
        NV_PUSH(self->bers, ber);
    }
    return true;
}

static bool read_target(link_study *self, nv_error *error)
{
    double rate = 0, interval_s = 0;
    if (nv_parse_number(self->target_text, &rate, &(nv_error){0})
            ? rate > 0 && rate < 1
            : nv_parse_long_time(self->target_text, &interval_s, &(nv_error){0}) && interval_s > 0) {
        self->target = (nv_error_target){rate, interval_s};
        return true;
    }
    return nv_config_fail(self->study.config, "target", error,
                          "'%.60s' is neither a time, such as 1h, nor a codeword error rate, such as 1e-15",
                          self->target_text);
}

static bool prepare(nv_study *study, nv_error *error)
{
    link_study *self = (link_study *)study;
    if (!nv_study_load(study, error) || !read_rates(self, error) || !read_target(self, error))
        return false;
    const nv_link_spec *own = usual_spec(study->topology, self->kind, &self->links.count);
    if (!own)
        return nv_config_fail(study->config, "link_kind", error, "%s has no %s link; choose another kind",
                              study->topology->name, nv_link_kind_names[self->kind]);
    self->links.spec = own;
    if (self->codes.count == 0)
        nv_strings_add(&self->codes, nv_show_fec(own->fec).text);
    if (self->depths.count == 0)
        NV_PUSH(self->depths, nv_format("%u", own->fec_interleave));
    double coded_count = (double)self->codes.count * self->depths.count;
    if (coded_count > NV_MAX_LINK_CODES || coded_count * self->bers.count > NV_MAX_ROWS)
        return nv_fail(error, NV_BAD_INPUT, "that is over the limit of %d codes and depths, or of %d rows",
                       NV_MAX_LINK_CODES, NV_MAX_ROWS);
    for (uint32_t code = 0; code < self->codes.count; code++)
        for (uint32_t depth = 0; depth < self->depths.count; depth++)
            if (!add_coded_link(self, self->codes.items[code], self->depths.items[depth], error))
                return false;
    return true;
}

static cJSON *add_coded_row(cJSON *rows, const coded_link *link)
{
    cJSON *row = nv_add_row(rows);
    cJSON_AddStringToObject(row, "fec", link->name);
    cJSON_AddNumberToObject(row, "interleave", link->spec.fec_interleave);
    return row;
}

static void add_budget(cJSON *row, double ber, nv_error_budget budget)
{
    cJSON_AddNumberToObject(row, "ber", ber);
    nv_report_add_figure(row, "codeword_error_rate", budget.codeword_error_rate);
    nv_report_add_figure(row, "retry_interval_s", budget.retry_interval_s);
    nv_report_add_figure(row, "machine_retry_interval_s", budget.machine_retry_interval_s);
    nv_report_add_figure(row, "recovery_interval_s", budget.recovery_interval_s);
    nv_report_add_figure(row, "goodput_share", budget.goodput_share);
    nv_report_add_figure(row, "goodput_gbs", budget.goodput_gbs);
    nv_report_add_figure(row, "latency_ns", budget.latency_ns);
}

static void warn_of_spec(link_study *self, const nv_link_spec *spec)
{
    if (!spec->arq && !(spec->plr && spec->fec.n > 0))
        nv_study_warn(&self->study,
                      "with no retry layer, each failure sets off link recovery, whose time the goodput and "
                      "the latency leave out; 'nvsim run' simulates it");
    if (spec->fec_interleave > 1 && self->links.burst.ber == 0)
        nv_study_warn(&self->study,
                      "interleaving only adds delay while errors are independent; add --burst-length");
}

static bool tabulate(nv_study *study, nv_error *error)
{
    (void)error;
    link_study *self = (link_study *)study;
    nv_link_population links = self->links;
    nv_study_warn_all(study, &study->topology->warnings);
    cJSON *document = nv_study_begin_document(study);
    cJSON_AddStringToObject(document, "machine", study->topology->name);
    cJSON_AddStringToObject(document, "link_kind", nv_link_kind_names[self->kind]);
    cJSON_AddNumberToObject(document, "links", links.count);
    nv_report_add_figure(document, "line_gbs", links.spec->lanes * nv_lane_line_gbps(links.spec) / 8);
    bool is_rate = self->target.codeword_error_rate > 0;
    cJSON_AddNumberToObject(document, is_rate ? "target_codeword_error_rate" : "target_interval_s",
                            is_rate ? self->target.codeword_error_rate
                                    : self->target.machine_retry_interval_s);
    cJSON *codes = cJSON_AddArrayToObject(document, "codes"),
          *rows = cJSON_AddArrayToObject(document, "results");
    for (const coded_link *link = self->coded.items; link < self->coded.items + self->coded.count; link++) {
        links.spec = &link->spec;
        warn_of_spec(self, links.spec);
        double worst_ber = nv_worst_ber(&links, self->target);
        nv_report_add_figure(add_coded_row(codes, link), "worst_ber", worst_ber);
        for (uint32_t i = 0; i < self->bers.count; i++) {
            cJSON *row = add_coded_row(rows, link);
            add_budget(row, self->bers.items[i], nv_error_budget_at(&links, self->bers.items[i]));
            nv_report_add_figure(row, "worst_ber", worst_ber);
        }
    }
    return true;
}

static void write_table(nv_study *study, nv_text *table)
{
    nv_link_write_table(table, study->document);
}

static void render_page(void *self, nv_text *html)
{
    const nv_study *study = self;
    nv_link_write_page(html, study->document, &study->warnings);
}

static void render_chart(void *study, nv_text *svg)
{
    nv_link_draw_waterfall(svg, ((nv_study *)study)->document);
}

static void release(nv_study *study)
{
    link_study *self = (link_study *)study;
    free(self->bers.items);
    free(self->coded.items);
}

static bool needs_bursts(const void *study, const nv_config *config, const char *key, nv_error *error)
{
    return ((const link_study *)study)->links.burst.length_bits > 0 ||
           nv_config_fail(config, key, error, "it describes bursts; add --burst-length BITS");
}

static bool drop_unused_bursts(void *study, const nv_config *config, nv_error *error)
{
    (void)config;
    (void)error;
    nv_burst *burst = &((link_study *)study)->links.burst;
    if (burst->length_bits == 0)
        *burst = (nv_burst){0};
    return true;
}

static const nv_option_group budget_options = {
    .title = "Error budget",
    .rows =
        (const nv_option[]){
            {"fec", FIELD(values, codes), .value = "LIST",
             .help = "codes: none, rs272, rs528, rs544, rs546 or rs(N,K,BITS) (default: the link's own)"},
            {"ber", FIELD(values, rates), .by_default = "1e-9..1e-2:x10", .saved = NV_SAVED_ALWAYS,
             .value = "LIST", .help = "raw bit error rates, as a list or a range"},
            {"interleave", FIELD(values, depths), .value = "LIST",
             .help = "codewords woven together (default: the link's own)"},
            {"burst_length", FIELD(number, links.burst.length_bits), .min = 1, .max = 1e15, .value = "BITS",
             .help = "add bursts of this mean length"},
            {"burst_gap", FIELD(number, links.burst.gap_bits), .min = 1, .max = 1e30, .by_default = "1e7",
             .applies = needs_bursts, .value = "BITS", .help = "the mean gap between bursts"},
            {"burst_rate", FIELD(number, links.burst.ber), .min = 1e-15, .max = 0.5, .by_default = "0.1",
             .applies = needs_bursts, .value = "RATE", .help = "the bit error rate inside a burst"},
            {"target", FIELD(text, target_text), .by_default = "1h", .value = "TIME|RATE",
             .help = "find the worst raw rate for this time between the machine's retries, or this codeword "
                     "error rate"},
            {"link_kind", FIELD(choice, kind), .choices = nv_link_kind_names, .by_default = "nvlink",
             .value = "KIND", .help = "the links to study"},
            /* It has no help, and so no flag: it is here because sweep and check pass it to every command. */
            {"jobs", FIELD(count, study.sim.jobs), .max = NV_MAX_WORKERS, .saved = NV_SAVED_NEVER},
            {0},
        },
    .finish = drop_unused_bursts,
};

static const nv_option_group drawing_options = {
    "Reports",
    (const nv_option[]){NV_PAGE_ROW(render_page),
                        NV_FILE_ROW("svg", .render = render_chart, .help = "draw the waterfall plot"),
                        {0}},
    .unsaved = true,
};

const nv_command nv_link_command = {
    .name = "link",
    .summary = "work out a link's error budget under each FEC",
    .description =
        "For each code and raw bit error rate, works out the rate of failed codewords, the time between "
        "retries on a link and in the machine, the goodput and the latency. Nothing is drawn at random, "
        "so rates far too low to count come out exactly.",
    .examples =
        {
            {"nvsim link dgx_h100 --fec none,rs528,rs544 --ber 1e-8..1e-3:x10 --html fec.html",
             "three codes"},
            {"nvsim link gb200_nvl72 --burst-length 100 --interleave 1,2,4 --target 1d",
             "interleaving against bursts"},
        },
    .groups = {&nv_topology_operand, &budget_options, &nv_machine_options, &nv_report_options,
               &drawing_options},
    .study_bytes = sizeof(link_study),
    .prepare = prepare,
    .run = tabulate,
    .write_table = write_table,
    .release = release,
    .rows = "results",
    .format = "nvsim-link",
    .key_fields = (const char *const[]){"fec", "interleave", "ber", NULL},
    .metric_fields = (const char *const[]){"goodput_share", "codeword_error_rate", NULL},
};
