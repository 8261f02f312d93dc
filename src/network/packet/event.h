/* What the scheduler handles, in 32 bytes. A train is a packet with more bytes in it. */
#ifndef NV_NETWORK_PACKET_EVENT_H
#define NV_NETWORK_PACKET_EVENT_H

#include <stdint.h>

/* Each names what the event's index refers to. */
typedef enum {
    NV_EVENT_PACKET,       /* channel: the packet's head has crossed it and the device at its end */
    NV_EVENT_NEW_PACKET,   /* source: a packet that has yet to leave it */
    NV_EVENT_HELD_PACKET,  /* none: a packet that holds no one's credits */
    NV_EVENT_TURN,         /* source: its links are free for more */
    NV_EVENT_STREAM_DUE,   /* stream: its pace allows more */
    NV_EVENT_CREDITS,      /* channel: packets that wait there may go */
    NV_EVENT_GIVE_UP,      /* channel: it has reached its retry limit */
    NV_EVENT_CONGESTION,   /* stream: an ECN mark has come back to it */
    NV_EVENT_SENT,         /* none */
    NV_EVENT_DELIVERED,    /* stream */
    NV_EVENT_TIMER,        /* none */
    NV_EVENT_WATCHED = 128 /* and up: NV_EVENT_PACKET on a link that can fail, plus the port's epoch */
} nv_event_kind;

enum {
    NV_INDEX_BITS = 24,
    NV_INDEX_LIMIT = 1 << NV_INDEX_BITS,
    NV_EPOCHS = 128
};

typedef struct {
    int64_t at_ps;
    uint32_t subject; /* a kind and an index */
    uint32_t step;    /* where a packet is, or while it waits for a channel, where it will be */
    union {
        struct {
            uint32_t message;
            uint32_t shape;        /* its data bytes and its engine */
            uint32_t credit_bytes; /* that it holds of the channel it came by */
            float lag_ps;          /* from its head to its tail */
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

enum {
    NV_ENGINE_BITS = 2,
    NV_MAX_TRAIN_BYTES = 1 << 28
};

static inline uint32_t nv_shape(uint64_t size_bytes, uint32_t engine)
{
    return (uint32_t)size_bytes << NV_ENGINE_BITS | engine;
}

static inline uint32_t nv_shape_bytes(uint32_t shape)
{
    return shape >> NV_ENGINE_BITS;
}

static inline uint32_t nv_shape_engine(uint32_t shape)
{
    return shape & ((1U << NV_ENGINE_BITS) - 1);
}

#endif
