/* Runs flows as SimGrid communications, in a zone of their own whose links and routes are made on demand. */
#include "simgrid/flow_model.h"

#include <simgrid/kernel/routing/NetZoneImpl.hpp>
#include <simgrid/s4u.hpp>
#include <xbt/config.hpp>
#if __has_include(<simgrid/simcall.hpp>)
#include <simgrid/simcall.hpp>
#else
#include <simgrid/simix.hpp>
#endif

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;
using simgrid::kernel::actor::simcall_answered;

const char *const precision_option = "surf/precision";

/* SimGrid 4 renamed create_link and create_host. Of each pair, the first is taken where it compiles. */
template <class Zone>
auto new_link(Zone *zone, const std::string &name, double rate, int) -> decltype(zone->add_link(name, rate))
{
    return zone->add_link(name, rate);
}

template <class Zone> s4u::Link *new_link(Zone *zone, const std::string &name, double rate, long)
{
    return zone->create_link(name, rate);
}

template <class Zone>
auto new_host(Zone *zone, const std::string &name, int) -> decltype(zone->add_host(name, 1.0))
{
    return zone->add_host(name, 1.0);
}

template <class Zone> s4u::Host *new_host(Zone *zone, const std::string &name, long)
{
    return zone->create_host(name, 1.0);
}

/* A zone of two hosts, whose one route is set before each flow starts. The running platform is sealed, so
 * the zone stands beside it and borrows its models. SimGrid cannot remove a zone, so it is never deleted. */
class FlowZone : public routing::NetZoneImpl
{
  public:
    FlowZone(const std::string &name, const routing::NetZoneImpl &platform) : NetZoneImpl(name)
    {
        set_network_model(platform.get_network_model());
        set_cpu_pm_model(platform.get_cpu_pm_model());
        set_host_model(platform.get_host_model());
    }

    std::vector<simgrid::kernel::resource::StandardLinkImpl *> route;

  private:
    void get_local_route(const routing::NetPoint *, const routing::NetPoint *, routing::Route *into,
                         double *) override
    {
        into->link_list_ = route;
    }
};

struct Flow {
    s4u::CommPtr comm; /* null until it begins */
    std::vector<simgrid::kernel::resource::StandardLinkImpl *> route;
    uint64_t size_bytes = 0;
};

/* What the completion callback needs. SimGrid keeps the callback for good, so it shares this. */
struct Completions {
    std::unordered_map<const s4u::Activity *, uint32_t> running;
    std::vector<uint32_t> finished;
    s4u::SemaphorePtr wakeup = s4u::Semaphore::create(0);

    void note_completion(const s4u::Activity &activity)
    {
        auto found = running.find(&activity);
        if (found == running.end())
            return;
        finished.push_back(found->second);
        running.erase(found);
        if (finished.size() == 1)
            wakeup->release();
    }
};

} // namespace

struct nv_flow_model {
    FlowZone *zone = nullptr;
    s4u::Host *source = nullptr;
    s4u::Host *sink = nullptr;
    std::vector<s4u::Link *> links;
    std::vector<Flow> flows;
    std::vector<uint32_t> starting;
    std::shared_ptr<Completions> shared = std::make_shared<Completions>();
    double exact_precision_s = simgrid::config::get_value<double>(precision_option);
    double window_s = 0;
};

nv_flow_model *nv_flow_model_create(void)
{
    auto *model = new nv_flow_model;
    simcall_answered([model] {
        const auto *engine = s4u::Engine::get_instance();
        std::string name = "flows";
        while (engine->netpoint_by_name_or_null(name) != nullptr)
            name += "+";
        model->zone = new FlowZone(name, *engine->get_netzone_root()->get_impl());
        model->source = new_host(model->zone->get_iface(), name + "/source", 0)->seal();
        model->sink = new_host(model->zone->get_iface(), name + "/sink", 0)->seal();
    });
    s4u::Comm::on_completion_cb([shared = std::weak_ptr<Completions>(model->shared)](const auto &activity) {
        if (auto open = shared.lock())
            open->note_completion(activity);
    });
    return model;
}

void nv_flow_model_free(nv_flow_model *model)
{
    delete model;
}

uint32_t nv_flow_model_add_link(nv_flow_model *model, double rate_gbs)
{
    auto index = static_cast<uint32_t>(model->links.size());
    simcall_answered([=] {
        model->links.push_back(
            new_link(model->zone->get_iface(), std::to_string(index), rate_gbs * 1e9, 0)->seal());
    });
    return index;
}

void nv_flow_model_set_rate(nv_flow_model *model, uint32_t link, double rate_gbs)
{
    if (model->links[link]->get_bandwidth() != rate_gbs * 1e9)
        model->links[link]->set_bandwidth(rate_gbs * 1e9);
}

void nv_flow_model_start(nv_flow_model *model, uint32_t flow, const uint32_t *links, uint32_t link_count,
                         double size_bytes)
{
    if (flow >= model->flows.size())
        model->flows.resize(flow + 1);
    Flow &added = model->flows[flow];
    added.comm = nullptr;
    added.size_bytes = static_cast<uint64_t>(std::clamp(std::round(size_bytes), 1.0, 0x1p63));
    added.route.clear();
    for (uint32_t i = 0; i < link_count; i++)
        added.route.push_back(model->links[links[i]]->get_impl());
    model->starting.push_back(flow);
}

/* Flows are begun by SimGrid's kernel, not by the actor: it then reports each completion unasked, where an
 * actor would have to wait on all of them anew every time. */
static void begin_flows(nv_flow_model *model)
{
    if (model->starting.empty())
        return;
    simcall_answered([model] {
        for (uint32_t index : model->starting) {
            Flow &flow = model->flows[index];
            model->zone->route = flow.route;
            flow.comm = s4u::Comm::sendto_async(model->source, model->sink, flow.size_bytes);
            model->shared->running.emplace(flow.comm.get(), index);
        }
    });
    model->starting.clear();
}

double nv_flow_model_cancel(nv_flow_model *model, uint32_t flow)
{
    begin_flows(model);
    Flow &ended = model->flows[flow];
    double left_bytes = ended.comm->get_remaining();
    model->shared->running.erase(ended.comm.get());
    ended.comm->cancel();
    return left_bytes / static_cast<double>(ended.size_bytes);
}

void nv_flow_model_set_window(nv_flow_model *model, double window_s)
{
    if (window_s != model->window_s)
        s4u::Engine::set_config(precision_option, std::max(window_s, model->exact_precision_s));
    model->window_s = window_s;
}

nv_flow_completions nv_flow_model_wait(nv_flow_model *model, double limit_s)
{
    Completions &shared = *model->shared;
    double start_s = s4u::Engine::get_clock();
    shared.finished.clear();
    begin_flows(model);
    bool timed_out = shared.wakeup->acquire_timeout(limit_s);
    /* Flows that finish just as the time runs out have released the semaphore as well. */
    if (timed_out && !shared.wakeup->would_block())
        shared.wakeup->acquire();
    return {s4u::Engine::get_clock() - start_s, shared.finished.data(),
            static_cast<uint32_t>(shared.finished.size())};
}
