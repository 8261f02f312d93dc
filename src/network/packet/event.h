/* What the scheduler handles, in 32 bytes. A train is a packet with more bytes in it. */
#ifndef NV_NETWORK_PACKET_EVENT_H
#define NV_NETWORK_PACKET_EVENT_H

#include "network/framing.h"

/* Each comment starts with what the event's index refers to. The first three are kinds of packet, of which
 * only NV_EVENT_PACKET is ever scheduled; they say whose credits the packet holds. */
typedef enum {
    NV_EVENT_PACKET,          /* channel: the packet's head has crossed it and the device at its end */
    NV_EVENT_NEW_PACKET,      /* source: a packet that has yet to leave it */
    NV_EVENT_REPLAYED_PACKET, /* nothing: a packet lost with a link, and back in its port's replay buffer */
    NV_EVENT_TURN,            /* source: its links are free for more */
    NV_EVENT_PACING,          /* connection: its pace allows more */
    NV_EVENT_CREDITS,         /* channel: packets that are queued there may go */
    NV_EVENT_ALLOCATE,        /* device: an input-queued switch matches its ports */
    NV_EVENT_RETRY_LIMIT,     /* channel: its link has given up on a packet */
    NV_EVENT_CONGESTION,      /* connection: an ECN mark has come back to it */
    NV_EVENT_SENT,            /* nothing */
    NV_EVENT_DELIVERED,       /* connection */
    NV_EVENT_TIMER,           /* nothing */
    /* channel: NV_EVENT_PACKET on a link that may fail. The port's epoch at sending is added to this kind. */
    NV_EVENT_AT_RISK = 128
} nv_event_kind;

enum {
    NV_INDEX_BITS = 24,
    NV_INDEX_LIMIT = 1 << NV_INDEX_BITS,
    NV_EPOCHS = 128
};

typedef struct {
    int64_t at_ps;
    uint32_t subject; /* a kind and an index */
    union {
        uint32_t step;  /* of a packet's route: where it is or, while queued, where it will be next */
        uint32_t epoch; /* NV_EVENT_RETRY_LIMIT: the port's, when it gave up */
        uint32_t marking_channel; /* NV_EVENT_CONGESTION */
    };
    union {
        struct {
            uint32_t message;
            uint32_t size_code;
            uint32_t credit_bytes; /* that it holds of the channel or source that it came by */
            float tail_lag_ps;     /* from its head to its tail */
        };
        uint64_t tag;
    };
} nv_event;

typedef nv_event nv_packet;

static inline uint32_t nv_subject(uint32_t kind, uint32_t index)
{
    return kind << NV_INDEX_BITS | index;
}

static inline uint32_t nv_event_kind_of(const nv_event *event)
{
    return event->subject >> NV_INDEX_BITS;
}

static inline uint32_t nv_event_index(const nv_event *event)
{
    return event->subject & (NV_INDEX_LIMIT - 1);
}

/* nv_event_index for an NV_EVENT_PACKET, whose kind is 0 and needs no masking off. */
static inline uint32_t nv_packet_channel(const nv_packet *packet)
{
    return packet->subject;
}

enum {
    NV_ENGINE_BITS = 2,
    NV_MAX_TRAIN_BYTES = 1 << 28
};

/* A packet's data bytes and its nv_engine in one word, never 0. Packets with equal codes cost the same. */
static inline uint32_t nv_size_code(uint64_t size_bytes, nv_engine engine)
{
    return (uint32_t)size_bytes << NV_ENGINE_BITS | engine;
}

static inline uint32_t nv_size_bytes(uint32_t size_code)
{
    return size_code >> NV_ENGINE_BITS;
}

static inline nv_engine nv_size_engine(uint32_t size_code)
{
    return (nv_engine)(size_code & ((1U << NV_ENGINE_BITS) - 1));
}

#endif
