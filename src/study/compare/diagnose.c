/* Tries the plain explanations of a slow machine. Curves cannot tell one GPU or NIC from its like, so each
 * is tried on the first that the run uses. */
#include "study/compare/compare.h"

#include <math.h>

#define MIB (UINT64_C(1) << 20)
#define MIN_PROBE_BYTES (4 * MIB)      /* below it, launch and step delays hide a lost link */
#define AMPLE_PROBE_BYTES (1024 * MIB) /* a larger row tells no more, and takes longer to simulate */
/* Independent runs on one kind of machine differ by about 1%, and the simulator is built to match to 4%. */
#define MIN_SLOWDOWN 0.02
#define MODEL_ERROR 0.04
#define FAILURE_COST 0.005

enum {
    MAX_PROBES = 8,
    USUAL_TRIALS = 20,
};

typedef struct {
    nv_comparison *comparison;
    const nv_topology *topology;
    nv_progress progress;
    nv_indices probes;
    const nv_device *gpu;
    uint32_t link_kinds;
    bool used_nvls;
    double max_misfit;
    nv_error *error; /* a fault of ours; an explanation that the machine refuses just does not fit */
    bool failed;
} detective;

/* A family of explanations, which slow the machine more with each step from 1. */
typedef nv_cause (*cause_maker)(const detective *self, uint32_t step);

static uint32_t largest_point(const nv_measured *measured, uint32_t curve, uint64_t max_bytes)
{
    uint32_t best = NV_NONE;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        const nv_measured_point *point = &measured->points.items[i];
        if (point->curve == curve && point->size_bytes >= MIN_PROBE_BYTES && point->size_bytes <= max_bytes &&
            (best == NV_NONE || point->size_bytes > measured->points.items[best].size_bytes))
            best = i;
    }
    return best;
}

/* Two large sizes of each curve, in the points' order. */
static nv_indices choose_probes(const nv_measured *measured)
{
    nv_indices probes = {0};
    for (uint32_t curve = 0; curve < measured->curves.count && probes.count < MAX_PROBES; curve++) {
        uint32_t large = largest_point(measured, curve, AMPLE_PROBE_BYTES);
        if (large == NV_NONE)
            large = largest_point(measured, curve, UINT64_MAX);
        if (large == NV_NONE)
            continue;
        uint32_t smaller = largest_point(measured, curve, measured->points.items[large].size_bytes / 4);
        NV_PUSH(probes, NV_MIN(large, smaller));
        if (smaller != NV_NONE)
            NV_PUSH(probes, NV_MAX(large, smaller));
    }
    return probes;
}

typedef struct {
    double bias, misfit; /* the means of ln(simulated / measured) and of its size */
} fit;

static fit fit_of(const detective *self, const nv_simulated_point *simulated)
{
    fit result = {0};
    for (uint32_t i = 0; i < self->probes.count; i++) {
        double off = log(simulated[i].time_us /
                         self->comparison->measured->points.items[self->probes.items[i]].time_us);
        result.bias += off / self->probes.count;
        result.misfit += fabs(off) / self->probes.count;
    }
    return result;
}

void nv_cause_free(nv_cause *cause)
{
    free(cause->text);
    nv_change_free(&cause->change);
}

/* Sets the cause's misfit, and returns whether it leaves the simulation still too fast. */
static bool try_cause(detective *self, nv_cause *cause)
{
    nv_simulated_point simulated[MAX_PROBES + 1];
    nv_error problem;
    cause->misfit = INFINITY;
    if (self->failed)
        return false;
    uint32_t tried = ++self->comparison->diagnosis.tried;
    nv_progress_report(self->progress, (double)tried / NV_MAX(USUAL_TRIALS, tried + 1));
    if (!nv_measured_simulate(self->comparison->measured, &cause->change, &self->probes, simulated, NULL,
                              (nv_progress){0}, &problem)) {
        self->failed = problem.status == NV_SYSTEM_ERROR;
        if (self->failed)
            *self->error = problem;
        return false;
    }
    fit result = fit_of(self, simulated);
    cause->misfit = result.misfit;
    return result.bias < 0;
}

/* Of two that fit nearly alike, the one in which less has gone wrong is the likelier. */
static bool is_better(const nv_cause *cause, const nv_cause *other)
{
    return cause->misfit + cause->further_failures * FAILURE_COST <
           other->misfit + other->further_failures * FAILURE_COST;
}

static void keep_if_it_fits(detective *self, nv_cause cause)
{
    nv_diagnosis *diagnosis = &self->comparison->diagnosis;
    if (cause.misfit > self->max_misfit) {
        nv_cause_free(&cause);
        return;
    }
    NV_PUSH(diagnosis->causes, cause);
    uint32_t place = diagnosis->causes.count - 1;
    for (; place > 0 && is_better(&cause, &diagnosis->causes.items[place - 1]); place--)
        diagnosis->causes.items[place] = diagnosis->causes.items[place - 1];
    diagnosis->causes.items[place] = cause;
}

static void consider(detective *self, nv_cause cause)
{
    try_cause(self, &cause);
    keep_if_it_fits(self, cause);
}

/* Bisects for the step that fits best. */
static void consider_steps(detective *self, cause_maker make, uint32_t first, uint32_t last)
{
    nv_cause best = {.misfit = INFINITY};
    while (first <= last) {
        uint32_t step = (first + last) / 2;
        nv_cause cause = make(self, step);
        if (try_cause(self, &cause))
            first = step + 1;
        else
            last = step - 1;
        bool improves = cause.misfit < best.misfit;
        nv_cause_free(improves ? &best : &cause);
        best = improves ? cause : best;
    }
    keep_if_it_fits(self, best);
}

/* Takes over both strings. */
static nv_cause by_setting(const char *kind, char *text, char *setting)
{
    nv_cause cause = {.kind = kind, .text = text};
    NV_PUSH(cause.change.settings, setting);
    return cause;
}

static nv_cause links_down(const detective *self, uint32_t count)
{
    const nv_device *gpu = self->gpu;
    nv_cause cause = {.kind = "links_down",
                      .further_failures = count - 1,
                      .text = nv_format("%u of the %u NVLinks of one GPU %s down", count, gpu->nvlink_count,
                                        count == 1 ? "is" : "are")};
    for (uint32_t i = 0; i < count; i++)
        NV_PUSH(cause.change.faults,
                nv_format("link_down,on=%s/link%u", gpu->name, i * gpu->nvlink_count / count));
    return cause;
}

typedef struct {
    uint32_t device, links;
} gpu_switch;
typedef NV_ARRAY(gpu_switch) gpu_switches;

static gpu_switches switches_of(const detective *self)
{
    gpu_switches switches = {0};
    for (uint32_t port = 0; port < self->gpu->nvlink_count; port++) {
        uint32_t peer = nv_link_peer(&self->topology->links[self->gpu->links[port]],
                                     (uint32_t)(self->gpu - self->topology->devices));
        if (self->topology->devices[peer].kind != NV_DEVICE_NVSWITCH)
            continue;
        uint32_t i = 0;
        while (i < switches.count && switches.items[i].device != peer)
            i++;
        if (i == switches.count)
            NV_PUSH(switches, (gpu_switch){peer, 0});
        switches.items[i].links++;
    }
    return switches;
}

static nv_cause switches_down(const detective *self, uint32_t count)
{
    gpu_switches switches = switches_of(self);
    nv_cause cause = {.kind = "switch_down",
                      .further_failures = count - 1,
                      .text = nv_format("%u of the %u NVSwitches are dead", count, switches.count)};
    for (uint32_t i = 0; i < count && i < switches.count; i++)
        NV_PUSH(cause.change.faults,
                nv_format("switch_down,on=%s", self->topology->devices[switches.items[i].device].name));
    free(switches.items);
    return cause;
}

/* Switches with equally many links from each GPU are one explanation. */
static void consider_switches(detective *self)
{
    gpu_switches switches = switches_of(self);
    for (uint32_t i = 0; i < switches.count; i++) {
        uint32_t alike = 0, first = i;
        for (uint32_t other = switches.count; other-- > 0;) {
            if (switches.items[other].links == switches.items[i].links) {
                alike++;
                first = other;
            }
        }
        if (first != i)
            continue;
        const char *name = self->topology->devices[switches.items[i].device].name;
        nv_cause cause = {
            .kind = "switch_down",
            .text = alike > 1
                        ? nv_format("an NVSwitch is dead: %s, or another with %u link%s to each GPU", name,
                                    switches.items[i].links, switches.items[i].links == 1 ? "" : "s")
                        : nv_format("an NVSwitch is dead: %s", name)};
        NV_PUSH(cause.change.faults, nv_format("switch_down,on=%s", name));
        consider(self, cause);
    }
    if (switches.count > 2)
        consider_steps(self, switches_down, 2, switches.count - 1);
    free(switches.items);
}

static void consider_nvlink(detective *self)
{
    const char *gpu = self->gpu->name;
    uint32_t half = self->topology->links[self->gpu->links[0]].spec->lanes / 2;
    consider_switches(self);
    consider_steps(self, links_down, 1, self->gpu->nvlink_count - 1);
    if (half > 0) {
        consider(self, by_setting("reduced_width", nv_strdup("one NVLink runs at half width"),
                                  nv_format("%s/link0.lanes=%u", gpu, half)));
        consider(self, by_setting("reduced_width", nv_strdup("the NVLinks of one GPU run at half width"),
                                  nv_format("%s/link*.lanes=%u", gpu, half)));
        consider(self, by_setting("reduced_width", nv_strdup("every NVLink runs at half width"),
                                  nv_format("nvlink.lanes=%u", half)));
    }
    if (self->used_nvls)
        consider(self, by_setting("nvls_off", nv_strdup("NVLS is off, so the switches do not reduce"),
                                  nv_strdup("nccl.nvls=false")));
    consider(self, by_setting("pcie_fallback", nv_strdup("NVLink is not in use, and NCCL fell back to PCIe"),
                              nv_strdup("nvlink.enabled=false")));
}

/* The network links of the NICs that serve the GPUs of a node, which leaves out those for storage. */
static nv_indices nic_links(const nv_topology *topology, uint32_t node)
{
    nv_paths *paths = nv_paths_create(topology);
    bool *serves = NV_NEW(bool, topology->device_count);
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        uint32_t nic = topology->devices[topology->gpus[gpu]].node == node
                           ? nv_nearest_nic(paths, topology->gpus[gpu])
                           : NV_NONE;
        if (nic != NV_NONE)
            serves[nic] = true;
    }
    nv_indices links = {0};
    for (uint32_t i = 0; i < topology->link_count; i++) {
        const nv_link *link = &topology->links[i];
        if (nv_link_tier(link->spec->kind) == NV_TIER_NETWORK &&
            (serves[link->ends[0]] || serves[link->ends[1]]))
            NV_PUSH(links, i);
    }
    free(serves);
    nv_paths_free(paths);
    return links;
}

static nv_cause nics_down(const detective *self, uint32_t count)
{
    nv_indices links = nic_links(self->topology, self->gpu->node);
    nv_cause cause = {.kind = "fewer_nics",
                      .text = nv_format("a node uses %u of its %u NICs", links.count - count, links.count)};
    for (uint32_t i = 0; i < count && i < links.count; i++) {
        nv_text name = {0};
        nv_link_name(self->topology, links.items[links.count - 1 - i * links.count / count], &name);
        NV_PUSH(cause.change.faults, nv_format("link_down,on=%s", nv_text_get(&name)));
        nv_text_free(&name);
    }
    free(links.items);
    return cause;
}

static void consider_network(detective *self)
{
    nv_indices links = nic_links(self->topology, self->gpu->node);
    if (links.count > 1)
        consider_steps(self, nics_down, 1, links.count - 1);
    if (links.count > 0) {
        const nv_link_spec *spec = self->topology->links[links.items[0]].spec;
        if (spec->lanes > 1)
            consider(self,
                     by_setting("reduced_width", nv_strdup("the network's links run at half width"),
                                nv_format("%s.lanes=%u", nv_link_kind_name(spec->kind), spec->lanes / 2)));
    }
    free(links.items);
    if (self->topology->gpudirect.rdma)
        consider(self, by_setting("gpudirect_off",
                                  nv_strdup("GPUDirect RDMA is off, so data passes through host memory"),
                                  nv_strdup("gpudirect.rdma=false")));
}

static void consider_pcie(detective *self)
{
    for (uint32_t i = 0; i < self->gpu->link_count; i++) {
        const nv_link_spec *spec = self->topology->links[self->gpu->links[i]].spec;
        if (spec->kind != NV_LINK_PCIE || spec->lanes < 2)
            continue;
        consider(self, by_setting("reduced_width",
                                  nv_format("the PCIe link of one GPU runs at x%u", spec->lanes / 2),
                                  nv_format("%s/pcie0.lanes=%u", self->gpu->name, spec->lanes / 2)));
        consider(self, by_setting("reduced_width", nv_format("every PCIe link runs at x%u", spec->lanes / 2),
                                  nv_format("pcie.lanes=%u", spec->lanes / 2)));
        return;
    }
}

static void drop_outclassed(nv_diagnosis *diagnosis)
{
    nv_cause *causes = diagnosis->causes.items;
    while (diagnosis->causes.count > 1 &&
           causes[diagnosis->causes.count - 1].misfit > causes[0].misfit + MODEL_ERROR)
        nv_cause_free(&causes[--diagnosis->causes.count]);
}

static void investigate(detective *self)
{
    const nv_measured *measured = self->comparison->measured;
    nv_simulated_point healthy[MAX_PROBES + 1];
    for (uint32_t i = 0; i < self->probes.count; i++) {
        healthy[i] = self->comparison->simulated[self->probes.items[i]];
        self->link_kinds |= healthy[i].link_kinds;
        self->used_nvls |= nv_algo_is_in_switch(healthy[i].algo);
    }
    fit start = fit_of(self, healthy);
    self->comparison->diagnosis.slowdown_pct = 100 * (exp(-start.bias) - 1);
    if (start.bias > -MIN_SLOWDOWN)
        return;
    self->comparison->diagnosis.may_be_healthy = start.bias > -2 * MODEL_ERROR;
    /* A cause must halve the error, and leave at most the model's own error or a tenth of the gap, whichever
     * is larger. */
    self->max_misfit = fmin(start.misfit / 2, fmax(MODEL_ERROR, start.misfit / 10));
    const nv_measured_curve *curve =
        &measured->curves.items[measured->points.items[self->probes.items[0]].curve];
    self->gpu = &self->topology->devices[self->topology->gpus[curve->gpus.items[0]]];
    if (self->link_kinds & 1U << NV_LINK_NVLINK && self->gpu->nvlink_count > 0)
        consider_nvlink(self);
    if (self->link_kinds & 1U << NV_LINK_PCIE)
        consider_pcie(self);
    if (self->link_kinds & (1U << NV_LINK_INFINIBAND | 1U << NV_LINK_ETHERNET))
        consider_network(self);
    drop_outclassed(&self->comparison->diagnosis);
}

bool nv_diagnose(nv_comparison *comparison, nv_progress progress, nv_error *error)
{
    detective self = {.comparison = comparison,
                      .topology = comparison->measured->study.topology,
                      .progress = progress,
                      .probes = choose_probes(comparison->measured),
                      .error = error};
    if (self.probes.count > 0)
        investigate(&self);
    free(self.probes.items);
    return !self.failed;
}
