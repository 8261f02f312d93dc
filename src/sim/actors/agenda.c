/* A heap of signals, and the hand-over between the scheduler and the actors that they wake. */
#include "sim/actors/agenda.h"

#include "base/heap.h"
#include "base/map.h"
#include "simgrid/runtime.h"

#include <assert.h>

enum {
    MAX_ACTORS = 512,     /* alive at once; beyond that an actor ends even if it expects a signal */
    COLLECT_ACTORS = 128, /* that may end before their stacks are freed */
};

/* Where a live actor waits. */
typedef struct {
    nv_agenda *agenda;
    nv_semaphore *turn;
    uint64_t address; /* of the actor */
    bool taken;
} actor_slot;

struct nv_agenda {
    const nv_role *roles;
    void *self;

    NV_HEAP(nv_signal) signals; /* by time */
    int64_t now_ps;
    double origin_s; /* SimGrid's clock at time 0 */

    actor_slot slots[MAX_ACTORS];
    nv_indices free_slots;
    nv_map last_slots; /* by address: the slot that the actor has, or had last */
    nv_semaphore *scheduler_turn;
    bool dismissing;
    uint32_t ended_actors;
    uint64_t wakeups;
};

nv_agenda *nv_agenda_create(const nv_role *roles, void *self)
{
    nv_agenda *agenda = NV_NEW(nv_agenda, 1);
    agenda->roles = roles;
    agenda->self = self;
    for (uint32_t i = MAX_ACTORS; i-- > 0;)
        NV_PUSH(agenda->free_slots, i);
    agenda->scheduler_turn = nv_semaphore_create();
    agenda->origin_s = nv_engine_clock_s();
    return agenda;
}

void nv_agenda_free(nv_agenda *agenda)
{
    for (uint32_t i = 0; i < MAX_ACTORS; i++)
        if (agenda->slots[i].turn)
            nv_semaphore_free(agenda->slots[i].turn);
    nv_semaphore_free(agenda->scheduler_turn);
    nv_map_free(&agenda->last_slots);
    free(agenda->signals.items);
    free(agenda->free_slots.items);
    free(agenda);
}

void nv_agenda_post(nv_agenda *agenda, int64_t delay_ps, nv_signal signal)
{
    assert(delay_ps >= 0);
    if (delay_ps < NV_NEVER - agenda->now_ps)
        NV_HEAP_PUSH(agenda->signals, agenda->now_ps + delay_ps, signal);
}

int64_t nv_agenda_now_ps(const nv_agenda *agenda)
{
    return agenda->now_ps;
}

int64_t nv_agenda_next_ps(const nv_agenda *agenda)
{
    return NV_MIN(NV_HEAP_LEAST_KEY(agenda->signals), NV_NEVER);
}

int64_t nv_agenda_next_of_ps(const nv_agenda *agenda, bool (*counts)(const nv_signal *))
{
    int64_t next_ps = NV_NEVER;
    for (uint32_t i = 0; i < agenda->signals.count; i++)
        if (counts(&agenda->signals.items[i].value))
            next_ps = NV_MIN(next_ps, agenda->signals.items[i].rank.key);
    return next_ps;
}

uint32_t nv_agenda_pending(const nv_agenda *agenda)
{
    return agenda->signals.count;
}

uint64_t nv_agenda_wakeups(const nv_agenda *agenda)
{
    return agenda->wakeups;
}

/* The actor that the first signal is for. */
static uint64_t first_address(const nv_agenda *agenda)
{
    const nv_signal *signal = &agenda->signals.items[0].value;
    return (uint64_t)signal->role << 48 | (uint64_t)signal->part << 32 | signal->element;
}

/* Takes the first signal, and any that follow it at once for the same actor. */
static bool handle_signals(nv_agenda *agenda, const actor_slot *own)
{
    bool expects_more = false;
    do {
        nv_signal signal = NV_HEAP_POP(agenda->signals);
        expects_more = agenda->roles[signal.role].handle(agenda->self, &signal);
    } while (nv_agenda_next_ps(agenda) == agenda->now_ps && first_address(agenda) == own->address);
    return expects_more;
}

static void run_actor(void *self)
{
    actor_slot *own = self;
    nv_agenda *agenda = own->agenda;
    while (!agenda->dismissing && handle_signals(agenda, own) && agenda->free_slots.count > 0) {
        nv_semaphore_release(agenda->scheduler_turn);
        nv_semaphore_acquire(own->turn);
    }
    NV_PUSH(agenda->free_slots, (uint32_t)(own - agenda->slots));
    own->taken = false;
    agenda->ended_actors++;
    nv_semaphore_release(agenda->scheduler_turn);
}

static void wake_first_addressee(nv_agenda *agenda)
{
    uint64_t address = first_address(agenda);
    uint32_t index = nv_map_get(&agenda->last_slots, address);
    if (index != NV_NONE && agenda->slots[index].taken && agenda->slots[index].address == address) {
        nv_semaphore_release(agenda->slots[index].turn);
    } else {
        index = agenda->free_slots.items[--agenda->free_slots.count];
        nv_map_put(&agenda->last_slots, address, index);
        actor_slot *slot = &agenda->slots[index];
        *slot = (actor_slot){agenda, slot->turn ? slot->turn : nv_semaphore_create(), address, true};
        const nv_role *role = &agenda->roles[agenda->signals.items[0].value.role];
        nv_engine_spawn(role->name, role->stack_kib, run_actor, slot);
    }
    nv_semaphore_acquire(agenda->scheduler_turn);
    agenda->wakeups++;
    if (agenda->ended_actors >= COLLECT_ACTORS) {
        agenda->ended_actors = 0;
        nv_engine_collect();
    }
}

static void move_to(nv_agenda *agenda, int64_t time_ps)
{
    if (time_ps > agenda->now_ps)
        nv_engine_sleep_until(agenda->origin_s + (double)time_ps / (double)NV_SECOND);
    agenda->now_ps = time_ps;
}

void nv_agenda_advance(nv_agenda *agenda, int64_t until_ps)
{
    assert(until_ps >= agenda->now_ps);
    while (agenda->signals.count > 0 && nv_agenda_next_ps(agenda) <= until_ps) {
        move_to(agenda, nv_agenda_next_ps(agenda));
        wake_first_addressee(agenda);
    }
    move_to(agenda, until_ps);
}

void nv_agenda_restart(nv_agenda *agenda)
{
    assert(agenda->signals.count == 0);
    agenda->now_ps = 0;
    agenda->origin_s = nv_engine_clock_s();
}

void nv_agenda_dismiss(nv_agenda *agenda)
{
    agenda->dismissing = true;
    for (uint32_t i = 0; i < MAX_ACTORS; i++) {
        if (agenda->slots[i].taken) {
            nv_semaphore_release(agenda->slots[i].turn);
            nv_semaphore_acquire(agenda->scheduler_turn);
        }
    }
    agenda->dismissing = false;
}
