// The yardstick: an all-to-all of 256-byte packets in ns-3, straight on its point-to-point devices, with no
// IP stack and no flow control. Hosts hang off one switch or, with --leaf, a two-level fat tree.
#include <ns3/core-module.h>
#include <ns3/network-module.h>
#include <ns3/point-to-point-module.h>

#include <cinttypes>
#include <cstdio>
#include <ctime>
#include <vector>

using namespace ns3;

namespace
{

constexpr uint32_t PAYLOAD_BYTES = 256;
constexpr uint16_t ANY_PROTOCOL = 0x0800; // the device takes only IP's numbers
constexpr int64_t PACKET_PS = (PAYLOAD_BYTES + 2) * 40;

struct Fabric {
    uint32_t hosts = 8, leaf_hosts = 0;
    uint64_t packets = 280000; // from each host
    uint64_t hops = 0, delivered = 0;
    std::vector<uint32_t> destinations;             // by packet number, which is cheaper than a header
    std::vector<std::vector<Ptr<NetDevice>>> exits; // by node, then by destination

    void forward(uint32_t node, Ptr<Packet> packet)
    {
        const Ptr<NetDevice> &exit = exits[node][destinations[packet->GetUid()]];
        exit->Send(packet, Address(), ANY_PROTOCOL);
    }

    // In each turn all hosts aim equally far ahead, so no queue builds up.
    void send(uint32_t host, uint64_t turn)
    {
        destinations.push_back(static_cast<uint32_t>((host + 1 + turn % (hosts - 1)) % hosts));
        forward(host, Create<Packet>(PAYLOAD_BYTES));
        if (turn + 1 < packets)
            Simulator::Schedule(PicoSeconds(PACKET_PS), &Fabric::send, this, host, turn + 1);
    }

    bool receive(Ptr<NetDevice> device, Ptr<const Packet> packet, uint16_t, const Address &)
    {
        hops++;
        uint32_t node = device->GetNode()->GetId();
        if (node < hosts)
            delivered++;
        else
            forward(node, ConstCast<Packet>(packet));
        return true;
    }

    // Node `lower` sends up to the hosts for which `up` holds, and `upper` down to those for which `down`
    // does.
    template <typename Up, typename Down> void join(uint32_t lower, uint32_t upper, Up up, Down down)
    {
        PointToPointHelper link;
        link.SetDeviceAttribute("DataRate", StringValue("200Gbps"));
        link.SetChannelAttribute("Delay", StringValue("100ns"));
        link.DisableFlowControl();
        NetDeviceContainer ends = link.Install(NodeList::GetNode(lower), NodeList::GetNode(upper));
        for (uint32_t end = 0; end < 2; end++)
            ends.Get(end)->SetReceiveCallback(MakeCallback(&Fabric::receive, this));
        for (uint32_t host = 0; host < hosts; host++) {
            if (up(host))
                exits[lower][host] = ends.Get(0);
            if (down(host))
                exits[upper][host] = ends.Get(1);
        }
    }

    void wire()
    {
        uint32_t per_leaf = leaf_hosts ? leaf_hosts : hosts, leaves = hosts / per_leaf, spines = leaf_hosts;
        NodeContainer().Create(hosts + leaves + spines);
        exits.assign(hosts + leaves + spines, std::vector<Ptr<NetDevice>>(hosts));
        for (uint32_t host = 0; host < hosts; host++)
            join(
                host, hosts + host / per_leaf, [](uint32_t) { return true; },
                [=](uint32_t to) { return to == host; });
        for (uint32_t leaf = 0; leaf < leaves; leaf++)
            for (uint32_t spine = 0; spine < spines; spine++)
                join(
                    hosts + leaf, hosts + leaves + spine,
                    [=](uint32_t to) { return to / per_leaf != leaf && to % spines == spine; },
                    [=](uint32_t to) { return to / per_leaf == leaf; });
    }
};

} // namespace

int main(int argc, char **argv)
{
    Fabric fabric;
    CommandLine options;
    options.AddValue("hosts", "hosts in all", fabric.hosts);
    options.AddValue("leaf", "hosts on each leaf, or 0 for one switch", fabric.leaf_hosts);
    options.AddValue("packets", "packets from each host", fabric.packets);
    options.Parse(argc, argv);
    Time::SetResolution(Time::PS);
    fabric.wire();
    for (uint32_t host = 0; host < fabric.hosts; host++)
        Simulator::ScheduleNow(&Fabric::send, &fabric, host, 0);

    std::clock_t start = std::clock();
    Simulator::Run();
    double cpu_s = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    std::printf("packet_hops=%" PRIu64 " cpu_s=%.3f\n", fabric.hops, cpu_s);
    Simulator::Destroy();
    return fabric.delivered == fabric.packets * fabric.hosts ? 0 : 1;
}
