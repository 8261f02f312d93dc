/* The table of causes: how common each is, how to plant it, how a log shows it and how to confirm it. */
#include "study/compare/causes.h"

#include "study/compare/scene.h"
#include "study/compare/shown.h"

#include <math.h>
#include <string.h>

/* Weights of priors, all assumed. */
#define DIP_WEIGHT 8.0
#define END_NODE_WEIGHT 0.3 /* a node that is inner in neither of NCCL's two trees */

enum {
    STEPS_PER_HALVING = 8, /* of a rate that may be any */
    HALVINGS = 7,
};

/* Takes over the text. `weight` scales the family's prior. */
static nv_cause *add(nv_scene *at, double weight, double share, char *text)
{
    NV_PUSH(at->list, (nv_candidate_cause){.cause.text = text, .prior = weight, .share = share});
    return &at->list.items[at->list.count - 1].cause;
}

static void add_shown(nv_scene *at, nv_cause cause)
{
    if (cause.text)
        NV_PUSH(at->list, (nv_candidate_cause){.cause = cause, .prior = 1});
}

/* Each takes over its string. */
static void set(nv_cause *cause, char *setting)
{
    NV_PUSH(cause->change.settings, setting);
}

static void inject(nv_cause *cause, char *fault)
{
    NV_PUSH(cause->change.faults, fault);
}

static void add_setting(nv_scene *at, const char *text, const char *setting)
{
    set(add(at, 1, 0, nv_strdup(text)), nv_strdup(setting));
}

/* The first lagging curve whose log shows a sign, or NULL. */
static const nv_measured_curve *showing(const nv_scene *at, nv_nccl_sign sign)
{
    const nv_measured *measured = at->comparison->measured;
    for (uint32_t i = 0; sign != NV_SIGN_NONE && i < measured->curves.count; i++)
        if (nv_curve_lags(&at->comparison->curves[i]) && measured->curves.items[i].facts.lines[sign] > 0)
            return &measured->curves.items[i];
    return NULL;
}

static char *place_of(const nv_measured_curve *curve, nv_nccl_sign sign)
{
    return nv_format("%s:%u", curve->log, curve->facts.lines[sign]);
}

/* ---- Hosts ---- */

static void gpudirect_off(nv_scene *at)
{
    if (at->network && !showing(at, NV_SIGN_SOCKETS))
        add_setting(at, "GPUDirect RDMA is off, so data passes through host memory", "gpudirect.rdma=off");
}

static void acs_on(nv_scene *at)
{
    if (at->pcie)
        add_setting(at, "PCIe ACS is on, so traffic between devices goes up through the CPU", "pcie.acs=on");
}

static void p2p_off(nv_scene *at)
{
    /* Both kinds of connection in one log are a GPU off NVLink, or a host with several PCIe switches. */
    if (!showing(at, NV_SIGN_P2P))
        add_setting(at, "peer-to-peer is off, so GPUs reach each other through host memory",
                    "gpudirect.p2p=off");
}

static void narrow_pcie(nv_scene *at, bool all)
{
    for (uint32_t lanes = at->pcie ? at->pcie->lanes / 2 : 0; lanes > 0; lanes /= 2) {
        double share = (double)lanes / at->pcie->lanes;
        nv_cause *cause = add(at, 2 * share, share,
                              nv_format("%s runs at x%u, or at an older generation",
                                        all ? "every PCIe link" : "the PCIe link of one GPU", lanes));
        set(cause,
            all ? nv_format("pcie.lanes=%u", lanes)
                : nv_format("%s/pcie0.lanes=%u", nv_device_name(at->topology, at->gpu.index).text, lanes));
    }
}

static void one_narrow_pcie(nv_scene *at)
{
    narrow_pcie(at, false);
}

static void all_narrow_pcie(nv_scene *at)
{
    narrow_pcie(at, true);
}

/* ---- The network ---- */

static char *nic_link(const nv_scene *at, const nv_indices *nics, uint32_t rail)
{
    return nv_format("%s/%s0", nv_device_name(at->topology, nics->items[rail % nics->count]).text,
                     nv_link_kind_name(at->network->kind));
}

/* A link that trains down, or has the wrong cable, runs at a half or a quarter. Other rates take congestion
 * or errors. */
static double weight_of_rate(uint32_t step)
{
    return step % STEPS_PER_HALVING == 0 ? 1 : 0.15;
}

static void slow_network(nv_scene *at)
{
    if (at->is_local && !at->is_between_hosts)
        return;
    for (uint32_t step = 1; at->network && step <= STEPS_PER_HALVING * HALVINGS; step++) {
        double share = exp2(-(double)step / STEPS_PER_HALVING), lane_gbps = at->network->lane_gbps;
        set(add(at, weight_of_rate(step), share,
                nv_format("the network%s carries %.0f Gb/s a NIC, not %.0f: slower links, or congestion",
                          at->is_local ? " between the hosts of the worst run" : "",
                          share * lane_gbps * at->network->lanes, lane_gbps * at->network->lanes)),
            nv_format("%s.lane_gbps=%.4g", nv_link_kind_name(at->network->kind), share * lane_gbps));
    }
}

/* What is left of a slow network where other hosts run at full rate. */
static void slow_host(nv_scene *at)
{
    if (!at->network || !at->is_local || at->nics.count == 1)
        return;
    for (uint32_t step = 1; step <= STEPS_PER_HALVING * HALVINGS; step++) {
        double share = exp2(-(double)step / STEPS_PER_HALVING);
        nv_cause *cause =
            add(at, weight_of_rate(step), share,
                nv_format("every NIC runs at %.2g%% of its rate, in %s", 100 * share, at->node));
        for (uint32_t rail = 0; rail < at->second_nics.count; rail++) {
            char *link = nic_link(at, &at->second_nics, rail);
            inject(cause, nv_format("link_slow,on=%s,rate=%.3g", link, share));
            free(link);
        }
    }
}

/* What one NIC costs depends on its node's place in the trees, so it is tried in an inner node and in the
 * first, which is a root or a leaf. */
static void slow_nic(nv_scene *at)
{
    for (int place = 0; at->network && place < 2; place++) {
        char *link = nic_link(at, place == 0 ? &at->second_nics : &at->nics, 0);
        for (uint32_t step = 1; step <= STEPS_PER_HALVING * HALVINGS; step++) {
            double share = exp2(-(double)step / STEPS_PER_HALVING);
            inject(add(at, weight_of_rate(step) * (place == 0 ? 1 : END_NODE_WEIGHT), share,
                       nv_format("one NIC runs at %.2g%% of its rate, in %s", 100 * share, at->node)),
                   nv_format("link_slow,on=%s,rate=%.3g", link, share));
        }
        free(link);
    }
}

/* A dead one's cost also depends on the NIC that takes over its traffic, so it is tried on two rails. */
static void dead_nic(nv_scene *at)
{
    if (!at->network)
        return;
    nv_cause shown = nv_shown_dead_nics(at->comparison, at->network->kind);
    add_shown(at, shown);
    for (uint32_t place = 0; !shown.text && at->nics.count > 1 && place < 4; place++) {
        char *link = nic_link(at, place % 2 == 0 ? &at->second_nics : &at->nics, place / 2);
        inject(add(at, 1, 0, nv_format("one NIC is dead, in %s", at->node)),
               nv_format("link_down,on=%s", link));
        free(link);
    }
}

static nv_cause *add_nic_count(nv_scene *at, uint32_t count, double weight)
{
    nv_text list = {0};
    nv_text_add(&list, "NCCL_IB_HCA==");
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = i * at->nics.count / count;
        const char *hca = nv_device_at(at->topology, at->nics.items[place]).spec->hca;
        if (strcmp(hca, "auto") == 0)
            nv_text_add(&list, "%smlx5_%u", i > 0 ? "," : "", place);
        else
            nv_text_add(&list, "%s%s", i > 0 ? "," : "", hca);
    }
    nv_cause *cause = add(at, weight, (double)count / at->nics.count,
                          nv_format("NCCL uses %u of a node's %u NICs", count, at->nics.count));
    set(cause, list.chars);
    return cause;
}

static void wrong_nics(nv_scene *at)
{
    const nv_measured_curve *choosing = showing(at, NV_SIGN_HCA);
    if (!at->network)
        return;
    for (uint32_t i = 0; i < at->comparison->measured->curves.count; i++) {
        const nv_measured_curve *curve = &at->comparison->measured->curves.items[i];
        const nv_nic_list *most = nv_facts_most_nics(&curve->facts);
        if (!most || !nv_curve_lags(&at->comparison->curves[i]))
            continue;
        if (most->names.count < at->nics.count)
            add_nic_count(at, most->names.count, 1)->shown_at = nv_format("%s:%u", curve->log, most->line);
        return;
    }
    for (uint32_t count = at->nics.count - 1; count > 0; count--)
        add_nic_count(at, count, count == 1 ? 1 : at->nics.count % count == 0 ? 0.5 : 0.1);
    if (choosing) {
        nv_cause *cause = add(at, 1, 0, nv_strdup("NCCL_IB_HCA leaves some of a node's NICs out"));
        set(cause, nv_format("NCCL_IB_HCA=%s", choosing->facts.hca));
        cause->shown_at = place_of(choosing, NV_SIGN_HCA);
    }
}

static void sockets(nv_scene *at)
{
    if (at->network && !showing(at, NV_SIGN_RDMA))
        add_setting(at, "NCCL found no RDMA network, and fell back to TCP sockets", "nccl.transport=socket");
}

/* ---- NCCL's choices ---- */

/* A broken part caps the bandwidth. If that falls as large messages grow, NCCL has changed its choice. */
static double weight_of_choice(const nv_scene *at)
{
    return at->comparison->curves[at->comparison->worst_curve].dip != NV_NONE ? DIP_WEIGHT : 1;
}

static void other_algorithm(nv_scene *at)
{
    static const char *const names[] = {"Ring", "Tree", "NVLSTree"};
    if (at->curve->collective != NV_ALL_REDUCE || at->curve->algo != NV_ALGO_AUTO ||
        nv_facts_get(&at->curve->facts, "NCCL_ALGO="))
        return;
    /* Releases that take a list for one collective refuse a list that leaves another with nothing. */
    bool alone = at->comparison->measured->curves.count == 1;
    for (size_t i = 0; i < NV_COUNT(names); i++)
        set(add(at, weight_of_choice(at), 0,
                nv_format("NCCL runs the algorithm %s, by a variable, a tuner or its version", names[i])),
            nv_format("NCCL_ALGO=%s%s", alone ? "" : "allreduce:", names[i]));
}

static void other_protocol(nv_scene *at)
{
    static const char *const names[] = {"LL", "LL128", "Simple"};
    if (!nv_collective_has_algorithms(at->curve->collective) || at->curve->proto != NV_PROTO_AUTO ||
        nv_facts_get(&at->curve->facts, "NCCL_PROTO="))
        return;
    for (size_t i = 0; i < NV_COUNT(names); i++)
        set(add(at, weight_of_choice(at), 0,
                nv_format("NCCL runs the protocol %s, by a variable, a tuner or its version", names[i])),
            nv_format("NCCL_PROTO=%s", names[i]));
}

static void nvls_off(nv_scene *at)
{
    if (at->used_nvls)
        add_setting(at, "NVLS is off, so the switches do not reduce", "nccl.nvls=off");
}

static void few_channels(nv_scene *at)
{
    const nv_measured_curve *curve = showing(at, NV_SIGN_CHANNELS);
    if (!curve)
        return;
    set(add(at, 1, 0,
            nv_format("NCCL found only %u channels, so it misreads the machine", curve->facts.channels)),
        nv_format("NCCL_MAX_CTAS=%u", curve->facts.channels));
}

/* ---- NVLink ---- */

static void gpu_off_nvlink(nv_scene *at)
{
    const nv_measured *measured = at->comparison->measured;
    bool is_named = false; /* by inactive_gpus. Active links rule nothing out: a GPU may have failed to join
                              the fabric. */
    for (uint32_t i = 0; i < measured->link_errors.count; i++)
        is_named |= measured->link_errors.items[i].is_gpu_off;
    if (!at->used_nvlink || is_named)
        return;
    nv_cause *cause = add(at, 1, 0, nv_format("one GPU is off NVLink, in %s", at->node));
    set(cause, nv_format("%s/link*.enabled=false", nv_device_name(at->topology, at->gpu.index).text));
    if (showing(at, NV_SIGN_P2P) && showing(at, NV_SIGN_SHM))
        cause->shown_at = place_of(showing(at, NV_SIGN_SHM), NV_SIGN_SHM);
}

static void pcie_fallback(nv_scene *at)
{
    if (at->used_nvlink)
        add_setting(at, "NVLink is not in use, and NCCL fell back to PCIe", "nvlink.enabled=false");
}

static void links_down(nv_scene *at)
{
    uint32_t links = at->may_hide_links ? at->gpu.nvlink_count : 0;
    for (uint32_t count = 1; count < links; count++) {
        nv_cause *cause = add(
            at, 1.0 / (count * count), 1 - (double)count / links,
            nv_format("%u of the %u NVLinks of one GPU %s down", count, links, count == 1 ? "is" : "are"));
        for (uint32_t i = 0; i < count; i++)
            inject(cause, nv_format("link_down,on=%s/link%u",
                                    nv_device_name(at->topology, at->gpu.index).text, i * links / count));
    }
}

/* Switches with equally many links from each GPU are one candidate. */
static void switch_down(nv_scene *at)
{
    const nv_topology *topology = at->topology;
    uint32_t ports = at->may_hide_links ? at->gpu.nvlink_count : 0;
    nv_indices peers = {0}, sizes = {0};
    for (uint32_t port = 0; port < ports; port++)
        NV_PUSH(peers, nv_device_peer(topology, at->gpu, port));
    nv_indices switches = {0};
    for (uint32_t port = 0; port < ports; port++) {
        nv_device peer = nv_device_at(topology, peers.items[port]);
        if (peer.kind != NV_DEVICE_NVSWITCH || nv_indices_has(&switches, peers.items[port]))
            continue;
        NV_PUSH(switches, peers.items[port]);
        uint32_t links = 0;
        for (uint32_t other = 0; other < ports; other++)
            links += peers.items[other] == peers.items[port];
        if (nv_indices_has(&sizes, links))
            continue;
        NV_PUSH(sizes, links);
        inject(add(at, 1, 0,
                   nv_format("an NVSwitch with %u link%s to each GPU is dead, such as %s", links,
                             links == 1 ? "" : "s", nv_device_name(topology, peer.index).text)),
               nv_format("switch_down,on=%s", nv_device_name(topology, peer.index).text));
    }
    for (uint32_t count = 2; count < switches.count; count++) {
        nv_cause *cause = add(at, 1.0 / (count * count), 1 - (double)count / switches.count,
                              nv_format("%u of the %u NVSwitches are dead", count, switches.count));
        for (uint32_t i = 0; i < count; i++)
            inject(cause, nv_format("switch_down,on=%s", nv_device_name(topology, switches.items[i]).text));
    }
    free(peers.items);
    free(sizes.items);
    free(switches.items);
}

static void narrow_nvlink(nv_scene *at)
{
    uint32_t half = at->may_hide_links ? nv_link_of(at->topology, at->gpu, 0).spec->lanes / 2 : 0;
    if (half == 0)
        return;
    set(add(at, 1, 0, nv_strdup("one NVLink runs at half width")),
        nv_format("%s/link0.lanes=%u", nv_device_name(at->topology, at->gpu.index).text, half));
    set(add(at, 1, 0, nv_strdup("the NVLinks of one GPU run at half width")),
        nv_format("%s/link*.lanes=%u", nv_device_name(at->topology, at->gpu.index).text, half));
    set(add(at, 1, 0, nv_strdup("every NVLink runs at half width")), nv_format("nvlink.lanes=%u", half));
}

static void inactive_gpus(nv_scene *at)
{
    add_shown(at, nv_shown_gpus_off(at->comparison->measured));
}

static void inactive_links(nv_scene *at)
{
    add_shown(at, nv_shown_links(at->comparison->measured, NV_TROUBLE_DOWN));
}

static void slow_links(nv_scene *at)
{
    add_shown(at, nv_shown_links(at->comparison->measured, NV_TROUBLE_SLOW));
}

static void noisy_links(nv_scene *at)
{
    add_shown(at, nv_shown_links(at->comparison->measured, NV_TROUBLE_ERRORS));
}

#define NVLINK_STATES "nvidia-smi nvlink -s: "
#define CHOICES                                                                                              \
    "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=ENV,TUNING ahead of the test: it logs its variables and each size's "
#define PCIE_STATES "sudo lspci -vv | grep LnkSta: a GPU or NIC under load is marked downgraded"

/* The priors are assumed. They follow how often each cause turns up in NCCL's issue trackers, where settings
 * far outnumber broken parts. */
static const struct {
    const char *kind;
    double prior;
    void (*list)(nv_scene *at);
    nv_nccl_sign shown_by, ruled_out_by;
    const char *confirm;
    nv_cause_reach reach;
    bool is_uneven;
    bool is_between_hosts; /* any other guess would have slowed a host's healthy run too */
} families[] = {
    {"gpudirect_off", 20, gpudirect_off, NV_SIGN_NO_GDR, NV_SIGN_GDR,
     .confirm = "lsmod | grep nvidia_peermem: it is missing on some node; and under NCCL_DEBUG=INFO, lines "
                "'via NET' lack "
                "GDRDMA"},
    {"acs_on", 15, acs_on, .confirm = "sudo lspci -vvv | grep ACSCtl: a bridge has SrcValid+"},
    {"p2p_off", 10, p2p_off, NV_SIGN_SHM, .reach = NV_REACH_AT_LEAST,
     .confirm = "nvidia-smi topo -p2p r: a pair is not OK; or env | grep NCCL_P2P"},
    {"slow_network", 10, slow_network, .is_between_hosts = true,
     .confirm = "ibstat | grep Rate; then ib_write_bw --report_gbits between two nodes"},
    {"slow_network", 8, sockets, NV_SIGN_SOCKETS, .reach = NV_REACH_AT_LEAST,
     .confirm = "ibv_devinfo, where the job runs: it lists no active port; or env | grep NCCL_IB_DISABLE"},
    {"slow_nic", 8, slow_nic,
     .confirm = "ibstat | grep Rate, on each node; then ib_write_bw -d NIC --report_gbits for each NIC"},
    {"slow_nic", 2, slow_host,
     .confirm = "ibstat | grep Rate, on that node; then ib_write_bw --report_gbits to a healthy one"},
    {"fewer_nics", 8, dead_nic, .confirm = "ibstat | grep State, on each node: a port is not Active"},
    {"fewer_nics", 10, wrong_nics,
     .confirm = "env | grep NCCL_IB_HCA; and under NCCL_DEBUG=INFO, 'NET/IB : Using' lists too few"},
    {"other_algorithm", 6, other_algorithm, .reach = NV_REACH_SOME_SIZES, .confirm = CHOICES "Algo"},
    {"other_algorithm", 3, other_protocol, .reach = NV_REACH_SOME_SIZES, .confirm = CHOICES "proto"},
    {"nvls_off", 6, nvls_off, NV_SIGN_NO_NVLS,
     .confirm = "NCCL_DEBUG=INFO ahead of the test: it logs '0 nvls channels'; or env | grep NCCL_NVLS"},
    {"few_channels", 10, few_channels,
     .confirm = "NCCL_TOPO_DUMP_FILE=topo.xml ahead of the test: the file differs from nvidia-smi topo -m"},
    {"reduced_width", 4, one_narrow_pcie, .confirm = PCIE_STATES},
    {"reduced_width", 2, all_narrow_pcie, .confirm = PCIE_STATES},
    {"gpu_off_nvlink", 4, gpu_off_nvlink, .reach = NV_REACH_AT_LEAST,
     .confirm =
         "nvidia-smi topo -m, on each node: one GPU's row has no NV; or nvidia-smi -q | grep -A4 Fabric"},
    {"pcie_fallback", 3, pcie_fallback,
     .confirm = "nvidia-smi topo -m: no pair has NV; and systemctl status nvidia-fabricmanager"},
    {"links_down", 3, links_down, .is_uneven = true,
     .confirm = NVLINK_STATES "links of one GPU are inactive"},
    {"switch_down", 1.5, switch_down, .confirm = NVLINK_STATES "the same links of every GPU are inactive"},
    {"reduced_width", 0.5, narrow_nvlink, .confirm = NVLINK_STATES "links show half their rate"},
    {"gpu_off_nvlink", 4, inactive_gpus, .reach = NV_REACH_AT_LEAST,
     .confirm = NVLINK_STATES "they are still inactive"},
    {"reduced_width", 3, slow_links, .confirm = NVLINK_STATES "they are still slower than the others"},
    {"links_down", 3, inactive_links, .confirm = NVLINK_STATES "they are still inactive"},
    {"link_errors", 3, noisy_links,
     .confirm = "nvidia-smi nvlink -e, before and after a test: the counts rise"},
};

nv_candidate_causes nv_list_candidates(const nv_comparison *comparison)
{
    nv_scene at = nv_scene_survey(comparison);
    for (uint32_t family = 0; family < NV_COUNT(families); family++) {
        const nv_measured_curve *witness = showing(&at, families[family].shown_by);
        uint32_t first = at.list.count;
        if (witness || !showing(&at, families[family].ruled_out_by))
            families[family].list(&at);
        for (uint32_t i = first; i < at.list.count; i++) {
            nv_candidate_cause *candidate = &at.list.items[i];
            candidate->family = family;
            candidate->reach = families[family].reach;
            candidate->is_uneven = families[family].is_uneven;
            candidate->prior *= families[family].prior;
            candidate->cause.is_fallback = candidate->reach == NV_REACH_AT_LEAST;
            candidate->cause.kind = families[family].kind;
            candidate->cause.confirm = families[family].confirm;
            if (witness)
                candidate->cause.shown_at = place_of(witness, families[family].shown_by);
            candidate->is_ruled_out =
                at.is_between_hosts && !candidate->cause.shown_at && !families[family].is_between_hosts;
        }
    }
    nv_scene_free(&at);
    return at.list;
}
