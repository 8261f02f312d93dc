/* Runs open-loop sources through their phases. A source's queue takes no memory: it is the messages between
 * its next arrival and the present, which are drawn only when there is room to send them. */
#include "workload/synthetic/open_loop.h"

#include "base/pool.h"
#include "network/framing.h"
#include "network/routing/rule.h"
#include "workload/workload.h"

#include <math.h>

enum {
    WARMUP_LATENCIES = 3,   /* the least warm-up, in latencies of the longest path */
    DURATION_LATENCIES = 6, /* the least window */
    WARMUP_ROUNDS = 6,      /* the most times that it lasts its planned length */
    QUEUE_SAMPLES = 50,
    LEAST_MESSAGES_PER_LINK = 16, /* that a source may have handed to the network, and not yet sent */
};

/* A window holds WINDOW_PACKETS times the root of a burst's length, and at least WINDOW_MESSAGES. */
static const double WINDOW_PACKETS = 2e5;
static const double WINDOW_MESSAGES = 1e4;
/* Of a link's buffer, the queue at which a source on a mesh yields. The rest covers the credits' round trip.
 */
static const double THROTTLE_SHARE = 0.4;

typedef enum {
    WARMING,
    MEASURING,
    DRAINING, /* the measured messages arrive, while sources keep the load up */
    ENDING,   /* only measured messages are still sent */
    STOPPED,  /* none is */
} phase;

/* One GPU's messages of one class. */
typedef struct {
    nv_arrivals arrivals;
    nv_random destinations;
    uint32_t destination; /* of its last message */
    /* Messages that the network has been handed and has not yet sent. The limits are 0 if it sends nothing.
     */
    uint32_t handed, limit, top_limit;
    bool has_timer;
    uint32_t *connections; /* by destination, plus one; 0 until it is opened */
} source;

typedef struct {
    int64_t created_ps, handed_ps;
    uint32_t source;
    bool measured;
} message;

typedef struct {
    nv_workload workload;
    nv_open_loop spec;
    uint32_t class_count, source_count;
    source *sources;  /* by GPU and then class */
    double *slots_ps; /* by GPU */
    NV_POOL(message) messages;
    uint32_t timers;
    int64_t throttle_ps; /* the wait for its first link beyond which a message makes its source hold back */

    nv_meter *meter;
    phase phase;
    uint32_t ticks; /* of the phase's clock */
    int64_t warmup_ps, duration_ps, end_ps;
    double warmup_messages; /* still to arrive before a chosen warm-up may end */
    uint64_t measured_in_flight;
} open_loop;

static uint32_t link_count_of(const nv_device *gpu)
{
    return gpu->nvlink_count > 0 ? gpu->nvlink_count : gpu->link_count;
}

double nv_gpu_line_gbs(const nv_topology *topology, uint32_t gpu)
{
    nv_device device = nv_device_at(topology, topology->gpus[gpu]);
    double total_gbs = 0;
    for (uint32_t i = 0; i < link_count_of(&device); i++) {
        nv_link link = nv_link_of(topology, device, i);
        total_gbs += nv_direction_gbs(link.spec, link.spec->lanes, link.ends[0] != topology->gpus[gpu]);
    }
    return total_gbs;
}

uint64_t nv_gpu_packet_bytes(const nv_topology *topology)
{
    nv_device gpu = nv_device_at(topology, topology->gpus[0]);
    return gpu.link_count > 0 ? nv_link_of(topology, gpu, 0).spec->max_payload_bytes : 1;
}

/* ---- Sending ---- */

static void set_timer(open_loop *self, int64_t delay_ps, uint32_t own_bits)
{
    nv_network *network = self->workload.traffic->connections.network;
    self->timers++;
    network->ops->set_timer(network, delay_ps, nv_workload_tag(&self->workload, own_bits));
}

/* NV_NONE if the traffic has failed. */
static uint32_t connection_for(open_loop *self, uint32_t index)
{
    nv_traffic *traffic = self->workload.traffic;
    source *from = &self->sources[index];
    uint32_t *known = &from->connections[from->destination];
    if (*known > 0)
        return *known - 1;
    const uint32_t *gpus = nv_paths_topology(traffic->connections.paths)->gpus;
    nv_path_request request = nv_path_between(gpus[index / self->class_count], gpus[from->destination]);
    request.traffic_class = (uint8_t)(index % self->class_count);
    nv_network *network = traffic->connections.network;
    uint32_t connection = 0;
    if (!network->ops->connect(network, &request, NV_ENGINE_COPY, &connection, &traffic->failure))
        return NV_NONE;
    *known = connection + 1;
    return connection;
}

static bool send_next(open_loop *self, uint32_t index, int64_t now_ps)
{
    source *from = &self->sources[index];
    if (!from->arrivals.in_burst)
        from->destination =
            nv_pattern_draw(self->spec.pattern, index / self->class_count, &from->destinations);
    uint32_t connection = connection_for(self, index);
    if (connection == NV_NONE)
        return false;
    int64_t created_ps = nv_round_ps(from->arrivals.next_ps);
    bool measured = self->phase != WARMING && created_ps < self->end_ps;
    if (self->phase == MEASURING)
        nv_meter_count_created(self->meter, index, created_ps);
    self->measured_in_flight += measured;
    uint32_t id = NV_POOL_ADD(self->messages, (message){created_ps, now_ps, index, measured});
    nv_network *network = self->workload.traffic->connections.network;
    network->ops->send(network, connection,
                       &(nv_message){.size_bytes = self->spec.size_bytes,
                                     .tag = nv_workload_tag(&self->workload, id),
                                     .tell_sent = true,
                                     .unordered = true});
    from->handed++;
    nv_arrivals_advance(&from->arrivals);
    return true;
}

/* Sends what has been created and has room, and waits for the rest. */
static void serve(open_loop *self, uint32_t index, int64_t now_ps)
{
    source *from = &self->sources[index];
    while (self->phase != STOPPED && from->handed < from->limit && !from->has_timer) {
        int64_t next_ps = nv_round_ps(from->arrivals.next_ps);
        if (self->phase == ENDING && next_ps >= self->end_ps)
            return;
        if (next_ps > now_ps) {
            /* A source whose next message is far off sets an earlier timer and looks again, so that its timer
             * does not keep the run going. */
            from->has_timer = true;
            set_timer(self, NV_MIN(next_ps - now_ps, self->warmup_ps), index);
        } else if (!send_next(self, index, now_ps)) {
            return;
        }
    }
}

/* On a mesh, a GPU's own packets share its links with those that it forwards. If they filled the queues, the
 * back-pressure would idle links all round the ring, so a source yields while its messages wait long. */
static void take_sent(open_loop *self, message sent, int64_t now_ps)
{
    source *from = &self->sources[sent.source];
    from->handed--;
    if (now_ps - sent.handed_ps > self->throttle_ps)
        from->limit -= from->limit > 1;
    else
        from->limit += from->limit < from->top_limit;
    serve(self, sent.source, now_ps);
}

/* ---- Phases ---- */

static void set_tick(open_loop *self, int64_t delay_ps)
{
    set_timer(self, NV_MAX(delay_ps, 1), self->source_count);
}

/* An overloaded fabric takes longer than planned to fill its buffers, so the window grows with the warm-up.
 */
static void end_warmup(open_loop *self, int64_t now_ps)
{
    if (++self->ticks < WARMUP_ROUNDS && self->warmup_messages > 0) {
        set_tick(self, self->warmup_ps);
        return;
    }
    if (self->spec.duration_ps == 0)
        self->duration_ps *= self->ticks;
    self->phase = MEASURING;
    self->ticks = 0;
    self->end_ps = now_ps + self->duration_ps;
    nv_meter_open(self->meter, now_ps, self->duration_ps);
    set_tick(self, self->duration_ps / QUEUE_SAMPLES);
}

static void end_window(open_loop *self)
{
    for (uint32_t index = 0; index < self->source_count; index++) {
        nv_arrivals queued = self->sources[index].arrivals;
        for (; queued.rate > 0 && nv_round_ps(queued.next_ps) < self->end_ps; nv_arrivals_advance(&queued))
            nv_meter_count_created(self->meter, index, nv_round_ps(queued.next_ps));
    }
    self->phase = nv_meter_is_saturated(self->meter, NV_NONE) ? STOPPED : DRAINING;
    self->ticks = 0;
}

static void tick(open_loop *self, int64_t now_ps)
{
    nv_network *network = self->workload.traffic->connections.network;
    if (self->phase == WARMING) {
        end_warmup(self, now_ps);
        return;
    }
    if (self->phase == MEASURING) {
        nv_meter_add_queues(self->meter, network->ops->read_queues(network));
        if (now_ps >= self->end_ps)
            end_window(self);
    } else if (self->measured_in_flight == 0 || ++self->ticks == QUEUE_SAMPLES / 2) {
        self->phase = ENDING; /* a message that an outage holds is not waited for under load */
    }
    int64_t step_ps = self->duration_ps / QUEUE_SAMPLES;
    if (self->phase <= DRAINING)
        set_tick(self, self->phase == MEASURING ? NV_MIN(step_ps, self->end_ps - now_ps) : step_ps);
}

static void take_delivery(open_loop *self, uint32_t id, int64_t now_ps)
{
    message delivered = self->messages.items[id];
    NV_POOL_RELEASE(self->messages, id);
    self->warmup_messages--;
    nv_meter_count_delivered(self->meter, delivered.source, now_ps);
    self->measured_in_flight -= delivered.measured;
    if (delivered.measured)
        nv_meter_add_latency(self->meter, delivered.source, delivered.created_ps, now_ps);
}

/* ---- The workload ---- */

static bool start(nv_workload *workload)
{
    open_loop *self = (open_loop *)workload;
    if (!self->spec.is_background)
        set_tick(self, self->warmup_ps);
    for (uint32_t index = 0; index < self->source_count && !nv_traffic_failure(workload->traffic); index++)
        serve(self, index, 0);
    return false;
}

static bool notify(nv_workload *workload, nv_notice notice, uint64_t tag, int64_t now_ps)
{
    open_loop *self = (open_loop *)workload;
    uint32_t index = (uint32_t)tag;
    if (self->spec.is_background && workload->traffic->unfinished == 1)
        self->phase = STOPPED;
    self->timers -= notice == NV_NOTICE_TIMER;
    if (notice == NV_NOTICE_DELIVERED) {
        take_delivery(self, index, now_ps);
    } else if (notice == NV_NOTICE_SENT) {
        take_sent(self, self->messages.items[index], now_ps);
    } else if (index == self->source_count) {
        tick(self, now_ps);
    } else {
        self->sources[index].has_timer = false;
        serve(self, index, now_ps);
    }
    return self->timers == 0 && NV_POOL_IN_USE(self->messages) == 0;
}

static void describe_stall(const nv_workload *workload, nv_text *text)
{
    nv_text_add(text, "%u open-loop messages have not arrived\n",
                NV_POOL_IN_USE(((const open_loop *)workload)->messages));
}

static void report(const nv_workload *workload, nv_outcomes *outcomes)
{
    (void)outcomes;
    const open_loop *self = (const open_loop *)workload;
    if (!self->spec.is_background)
        NV_PUSH(workload->traffic->readings, nv_meter_read(self->meter));
}

static void destroy(nv_workload *workload)
{
    open_loop *self = (open_loop *)workload;
    for (uint32_t index = 0; index < self->source_count; index++)
        free(self->sources[index].connections);
    free(self->sources);
    free(self->slots_ps);
    NV_POOL_FREE(self->messages);
    nv_meter_free(self->meter);
    free(self);
}

/* ---- Setting up ---- */

/* What the sources will send, from one path of each GPU. */
typedef struct {
    double messages_per_ps, hops_per_ps;
    int64_t latency_ps; /* the longest */
} forecast;

static bool add_gpu(open_loop *self, uint32_t gpu, forecast *expected, nv_error *error)
{
    const nv_open_loop *spec = &self->spec;
    nv_paths *paths = self->workload.traffic->connections.paths;
    const nv_topology *topology = nv_paths_topology(paths);
    nv_device device = nv_device_at(topology, topology->gpus[gpu]);
    nv_random random = nv_random_stream(spec->seed, "forecast", gpu);
    nv_path_request request =
        nv_path_between(topology->gpus[gpu], topology->gpus[nv_pattern_draw(spec->pattern, gpu, &random)]);
    nv_path path;
    if (!nv_paths_find(paths, &request, &path, error))
        return false;
    const nv_link_spec *link = nv_link_of(topology, device, 0).spec;
    double wire_bytes = nv_frame(link, NV_ENGINE_COPY, spec->size_bytes).wire_bytes;
    double rate = spec->offered * spec->pattern->shares[gpu];
    self->slots_ps[gpu] = wire_bytes * 1000 / nv_gpu_line_gbs(topology, gpu);
    expected->messages_per_ps += rate / self->slots_ps[gpu];
    expected->hops_per_ps += path.hops * rate / self->slots_ps[gpu];
    expected->latency_ps =
        NV_MAX(expected->latency_ps, path.latency_ps + nv_transfer_ps(wire_bytes, path.rate_gbs));

    double room =
        fmax((double)link->buffer_bytes / wire_bytes, spec->is_background ? 1 : LEAST_MESSAGES_PER_LINK);
    uint32_t limit = (uint32_t)fmin(room * link_count_of(&device), UINT16_MAX);
    bool on_mesh = device.nvlink_count > 0 && nv_peer_kind(topology, device, 0) == NV_DEVICE_GPU;
    double throttle_bytes = THROTTLE_SHARE * (double)link->buffer_bytes;
    if (on_mesh && (path.hops > 1 || nv_routing_rule_of(link)->takes_detour) &&
        4 * wire_bytes < throttle_bytes)
        self->throttle_ps = nv_transfer_ps(throttle_bytes, nv_link_gbs(link, link->lanes));
    for (uint32_t i = 0; i < self->class_count; i++) {
        uint32_t index = gpu * self->class_count + i;
        if (!(rate * spec->class_shares[i] > 0))
            continue;
        self->sources[index] =
            (source){.arrivals = {spec->arrivals, rate * spec->class_shares[i], self->slots_ps[gpu],
                                  spec->burst, nv_random_stream(spec->seed, "arrivals", index), 0, false},
                     .destinations = nv_random_stream(spec->seed, "destinations", index),
                     .limit = limit,
                     .top_limit = limit,
                     .connections = NV_NEW(uint32_t, topology->gpu_count)};
        nv_arrivals_start(&self->sources[index].arrivals);
    }
    return true;
}

static void plan_window(open_loop *self, const forecast *expected, double burst)
{
    const nv_open_loop *spec = &self->spec;
    const nv_topology *topology = nv_paths_topology(self->workload.traffic->connections.paths);
    double packets = ceil((double)spec->size_bytes / (double)nv_gpu_packet_bytes(topology));
    double messages = fmax(WINDOW_PACKETS * sqrt(burst) / packets, WINDOW_MESSAGES);
    double window_ps = messages / expected->messages_per_ps;
    double latency_ps = (double)expected->latency_ps;
    double warmup_ps = fmax(WARMUP_LATENCIES * latency_ps, spec->brief_warmup ? 0 : window_ps / 3);
    self->warmup_ps = spec->warmup_ps > 0 ? spec->warmup_ps : nv_round_ps(warmup_ps);
    self->duration_ps = spec->duration_ps > 0 ? spec->duration_ps
                                              : nv_round_ps(fmax(DURATION_LATENCIES * latency_ps, window_ps));
    self->warmup_messages = spec->warmup_ps > 0 || spec->brief_warmup ? 0 : messages / 6;
}

static void expect_load(open_loop *self, const forecast *expected)
{
    nv_traffic *traffic = self->workload.traffic;
    double size_bytes = (double)self->spec.size_bytes;
    /* A background sends about its share of what the others do. */
    double hops = self->spec.is_background
                      ? self->spec.offered * traffic->load.byte_hops / size_bytes
                      : expected->hops_per_ps * (double)(self->warmup_ps + self->duration_ps);
    nv_traffic_expect(traffic, (nv_load){.message_hops = hops, .byte_hops = hops * size_bytes});
}

bool nv_traffic_add_open_loop(nv_traffic *traffic, const nv_open_loop *spec, nv_error *error)
{
    static const nv_workload_ops ops = {.start = start,
                                        .notify = notify,
                                        .describe_stall = describe_stall,
                                        .report = report,
                                        .destroy = destroy};
    const nv_topology *topology = nv_paths_topology(traffic->connections.paths);
    double burst = spec->arrivals == NV_ARRIVALS_BURSTY ? spec->burst : 1;
    open_loop *self = NV_NEW(open_loop, 1);
    *self = (open_loop){
        .workload.ops = &ops, .spec = *spec, .class_count = NV_TRAFFIC_CLASSES, .throttle_ps = NV_NEVER};
    while (self->class_count > 1 && spec->class_shares[self->class_count - 1] == 0)
        self->class_count--;
    self->source_count = topology->gpu_count * self->class_count;
    self->sources = NV_NEW(source, self->source_count);
    self->slots_ps = NV_NEW(double, topology->gpu_count);
    self->meter =
        nv_meter_create(topology->gpu_count, self->class_count, spec->pattern->shares, self->slots_ps, burst);
    if (!nv_traffic_add(traffic, &self->workload, error))
        return false;

    forecast expected = {0};
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        traffic->devices_used[topology->gpus[gpu]] = true;
        if (spec->pattern->shares[gpu] > 0 && !add_gpu(self, gpu, &expected, error))
            return false;
    }
    plan_window(self, &expected, burst);
    expect_load(self, &expected);
    return true;
}
