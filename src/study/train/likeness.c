/* Walks outward from the model's devices over the links that it used, and repeats that walk elsewhere. */
#include "study/train/likeness.h"

#include "base/intern.h"

/* A link of the walk. Devices are given by their places in it. */
typedef struct {
    uint32_t from, port, to;
} hop;

struct nv_likeness {
    const nv_topology *topology;
    uint32_t *classes; /* by device: equal where devices, their links and those links' faults are */
    bool *faulted_links;

    bool repeatable;
    nv_indices ranks;  /* the place of each of the model's devices */
    nv_indices places; /* their devices */
    NV_ARRAY(hop) hops;
    nv_indices slot_hops; /* for each of the model's slots: 2 * hop, plus 1 if it runs against the walk */
};

static void classify_devices(nv_likeness *self, const nv_faults *faults)
{
    const nv_topology *topology = self->topology;
    uint32_t *histories = NV_NEW(uint32_t, topology->link_count); /* numbers for each link's list of faults */
    nv_interner keys = {0};
    for (uint32_t i = 0; i < faults->count; i++)
        for (uint32_t k = 0; k < faults->items[i].sites.count; k++) {
            nv_fault_site site = faults->items[i].sites.items[k];
            uint32_t key[] = {histories[site.link], i, site.lane};
            histories[site.link] = 1 + nv_intern(&keys, key, sizeof key);
            self->faulted_links[site.link] = true;
        }
    nv_text key = {0};
    for (uint32_t i = 0; i < topology->device_count; i++) {
        nv_device device = nv_device_at(topology, i);
        key.length = 0;
        nv_text_add_bytes(&key, (uintptr_t[]){(uintptr_t)device.spec}, sizeof(uintptr_t));
        for (uint32_t port = 0; port < device.link_count; port++) {
            uintptr_t link[] = {(uintptr_t)nv_link_of(topology, device, port).spec,
                                histories[nv_device_link(device, port)]};
            nv_text_add_bytes(&key, link, sizeof link);
        }
        self->classes[i] = nv_intern(&keys, key.chars, key.length);
    }
    nv_text_free(&key);
    nv_interner_free(&keys);
    free(histories);
}

nv_likeness *nv_likeness_create(const nv_topology *topology, const nv_faults *faults)
{
    nv_likeness *self = NV_NEW(nv_likeness, 1);
    *self = (nv_likeness){topology, NV_NEW(uint32_t, topology->device_count),
                          .faulted_links = NV_NEW(bool, topology->link_count)};
    classify_devices(self, faults);
    return self;
}

void nv_likeness_free(nv_likeness *self)
{
    free(self->classes);
    free(self->faulted_links);
    free(self->ranks.items);
    free(self->places.items);
    free(self->hops.items);
    free(self->slot_hops.items);
    free(self);
}

static uint32_t place_of(nv_likeness *self, nv_map *places, uint32_t device)
{
    if (nv_map_get(places, device) == NV_NONE) {
        nv_map_put(places, device, self->places.count);
        NV_PUSH(self->places, device);
    }
    return nv_map_get(places, device);
}

/* Whether another group could be routed differently here. Between network switches the route depends on the
 * address: static routes take other links that are as good, unless some have faults, and hashed routes
 * collide differently. */
static bool depends_on_address(const nv_likeness *self, const nv_device *device, const nv_link *link)
{
    if (nv_device_at(self->topology, link->ends[0]).kind != NV_DEVICE_NET_SWITCH ||
        nv_device_at(self->topology, link->ends[1]).kind != NV_DEVICE_NET_SWITCH ||
        link->spec->routing == NV_ROUTING_ADAPTIVE)
        return link->spec->routing > NV_ROUTING_ECMP;
    bool faulted = false;
    for (uint32_t port = 0; port < device->link_count; port++)
        faulted |= self->faulted_links[nv_device_link(*device, port)];
    return faulted || link->spec->routing != NV_ROUTING_STATIC;
}

void nv_likeness_set_model(nv_likeness *self, const uint32_t *devices, uint32_t count,
                           const nv_indices *slots)
{
    const uint32_t unwalked = NV_NONE - 1;
    nv_map places = {0}, walked = {0}; /* the second is by link: 2 * its hop + the direction of that */
    self->ranks.count = self->places.count = self->hops.count = self->slot_hops.count = 0;
    self->repeatable = true;
    for (uint32_t i = 0; i < slots->count; i++)
        nv_map_put(&walked, slots->items[i] / 2, unwalked);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = place_of(self, &places, devices[i]);
        NV_PUSH(self->ranks, place);
    }
    for (uint32_t from = 0; from < self->places.count; from++) {
        uint32_t index = self->places.items[from];
        nv_device device = nv_device_at(self->topology, index);
        for (uint32_t port = 0; port < device.link_count; port++) {
            nv_link link = nv_link_of(self->topology, device, port);
            if (nv_map_get(&walked, nv_device_link(device, port)) != unwalked)
                continue;
            nv_map_put(&walked, nv_device_link(device, port), 2 * self->hops.count + (link.ends[0] != index));
            NV_PUSH(self->hops, (hop){from, port, place_of(self, &places, nv_link_peer(link, index))});
            self->repeatable &= !depends_on_address(self, &device, &link);
        }
    }
    for (uint32_t i = 0; i < slots->count; i++) {
        uint32_t way = nv_map_get(&walked, slots->items[i] / 2);
        self->repeatable &= way != unwalked;
        NV_PUSH(self->slot_hops, way ^ (slots->items[i] % 2));
    }
    nv_map_free(&places);
    nv_map_free(&walked);
}

/* Puts a device in a place of the walk, unless either is taken or their classes differ. */
static bool lay_over(const nv_likeness *self, uint32_t *images, nv_map *taken, uint32_t place,
                     uint32_t device)
{
    if (nv_map_get(taken, device) != NV_NONE || images[place] != NV_NONE)
        return images[place] == device;
    images[place] = device;
    nv_map_put(taken, device, place);
    return self->classes[device] == self->classes[self->places.items[place]];
}

bool nv_likeness_match(nv_likeness *self, const uint32_t *devices, nv_indices *slots)
{
    uint32_t *images = NV_NEW(uint32_t, self->places.count), *outward = NV_NEW(uint32_t, self->hops.count);
    nv_map taken = {0};
    bool alike = self->repeatable;
    for (uint32_t place = 0; place < self->places.count; place++)
        images[place] = NV_NONE;
    for (uint32_t i = 0; alike && i < self->ranks.count; i++)
        alike = lay_over(self, images, &taken, self->ranks.items[i], devices[i]);
    for (uint32_t i = 0; alike && i < self->hops.count; i++) {
        hop step = self->hops.items[i];
        uint32_t from = images[step.from],
                 link = nv_device_link(nv_device_at(self->topology, from), step.port);
        outward[i] = 2 * link + (nv_link_at(self->topology, link).ends[0] != from);
        alike = lay_over(self, images, &taken, step.to, nv_link_peer(nv_link_at(self->topology, link), from));
    }
    for (uint32_t i = 0; alike && i < self->slot_hops.count; i++)
        NV_PUSH(*slots, outward[self->slot_hops.items[i] / 2] ^ (self->slot_hops.items[i] % 2));
    nv_map_free(&taken);
    free(images);
    free(outward);
    return alike;
}
