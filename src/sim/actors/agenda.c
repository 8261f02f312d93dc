#include "sim/actors/agenda.h"

#include "base/memory.h"
#include "simgrid/runtime.h"

#include <assert.h>

enum {
    MAX_ACTORS = 512,     /* alive at once; beyond that an actor ends even if it expects a signal */
    COLLECT_ACTORS = 128, /* that may end before their stacks are freed */
};

typedef struct {
    int64_t at_ps;
    uint64_t order;
    nv_signal signal;
} entry;

/* Where a live actor waits. */
typedef struct {
    nv_agenda *agenda;
    nv_gate *gate;
    uint16_t *seat_of_element; /* NULL while free */
} seat;

typedef struct {
    nv_role role;
    uint16_t *seats; /* by element; 0 if it has no live actor */
} cast;

struct nv_agenda {
    void *self;
    cast *casts;
    uint32_t cast_count;

    NV_ARRAY(entry) heap;
    uint64_t posted;
    int64_t now_ps;
    double origin_s; /* SimGrid's clock at time 0 */

    seat seats[MAX_ACTORS + 1];
    nv_indices free_seats;
    nv_gate *scheduler_gate;
    bool dismissing;
    uint32_t ended_actors;
    uint64_t wakeups;
};

nv_agenda *nv_agenda_create(const nv_role *roles, uint32_t role_count, void *self)
{
    nv_agenda *agenda = NV_NEW(nv_agenda, 1);
    agenda->self = self;
    agenda->casts = NV_NEW(cast, role_count);
    agenda->cast_count = role_count;
    for (uint32_t i = 0; i < role_count; i++)
        agenda->casts[i] = (cast){roles[i], NV_NEW(uint16_t, roles[i].count)};
    for (uint32_t i = MAX_ACTORS; i > 0; i--)
        NV_PUSH(agenda->free_seats, i);
    agenda->scheduler_gate = nv_gate_create();
    agenda->origin_s = nv_engine_clock_s();
    return agenda;
}

void nv_agenda_free(nv_agenda *agenda)
{
    for (uint32_t i = 0; i < agenda->cast_count; i++)
        free(agenda->casts[i].seats);
    for (uint32_t i = 1; i <= MAX_ACTORS; i++)
        if (agenda->seats[i].gate)
            nv_gate_free(agenda->seats[i].gate);
    nv_gate_free(agenda->scheduler_gate);
    free(agenda->casts);
    free(agenda->heap.items);
    free(agenda->free_seats.items);
    free(agenda);
}

static bool earlier(const entry *a, const entry *b)
{
    return a->at_ps != b->at_ps ? a->at_ps < b->at_ps : a->order < b->order;
}

void nv_agenda_post(nv_agenda *agenda, int64_t delay_ps, nv_signal signal)
{
    assert(delay_ps >= 0 && signal.element < agenda->casts[signal.role].role.count);
    if (delay_ps >= NV_NEVER - agenda->now_ps)
        return;
    entry added = {agenda->now_ps + delay_ps, agenda->posted++, signal};
    NV_PUSH(agenda->heap, added);
    entry *heap = agenda->heap.items;
    uint32_t at = agenda->heap.count - 1;
    for (; at > 0 && earlier(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static nv_signal take_first(nv_agenda *agenda)
{
    entry *heap = agenda->heap.items;
    nv_signal first = heap[0].signal;
    uint32_t count = --agenda->heap.count;
    uint32_t at = 0;
    for (uint32_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && earlier(&heap[child + 1], &heap[child]))
            child++;
        if (!earlier(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

int64_t nv_agenda_now_ps(const nv_agenda *agenda)
{
    return agenda->now_ps;
}

int64_t nv_agenda_next_ps(const nv_agenda *agenda)
{
    return agenda->heap.count > 0 ? agenda->heap.items[0].at_ps : NV_NEVER;
}

uint32_t nv_agenda_pending(const nv_agenda *agenda)
{
    return agenda->heap.count;
}

uint64_t nv_agenda_wakeups(const nv_agenda *agenda)
{
    return agenda->wakeups;
}

static uint16_t *first_addressee(const nv_agenda *agenda)
{
    const nv_signal *signal = &agenda->heap.items[0].signal;
    return &agenda->casts[signal->role].seats[signal->element];
}

/* Takes the first signal, and any that follow it at once for the same element. */
static bool handle_signals(nv_agenda *agenda, const seat *own)
{
    bool expects_more = false;
    do {
        nv_signal signal = take_first(agenda);
        expects_more = agenda->casts[signal.role].role.handle(agenda->self, &signal);
    } while (nv_agenda_next_ps(agenda) == agenda->now_ps && first_addressee(agenda) == own->seat_of_element);
    return expects_more;
}

static void be_actor(void *self)
{
    seat *own = self;
    nv_agenda *agenda = own->agenda;
    while (!agenda->dismissing && handle_signals(agenda, own) && agenda->free_seats.count > 0) {
        nv_gate_open(agenda->scheduler_gate);
        nv_gate_wait(own->gate);
    }
    uint32_t number = *own->seat_of_element;
    NV_PUSH(agenda->free_seats, number);
    *own->seat_of_element = 0;
    own->seat_of_element = NULL;
    agenda->ended_actors++;
    nv_gate_open(agenda->scheduler_gate);
}

static void wake_first_addressee(nv_agenda *agenda)
{
    uint16_t *number = first_addressee(agenda);
    if (*number != 0) {
        nv_gate_open(agenda->seats[*number].gate);
    } else {
        *number = (uint16_t)agenda->free_seats.items[--agenda->free_seats.count];
        seat *taken = &agenda->seats[*number];
        *taken = (seat){agenda, taken->gate ? taken->gate : nv_gate_create(), number};
        const nv_role *role = &agenda->casts[agenda->heap.items[0].signal.role].role;
        nv_engine_spawn(role->name, role->stack_kib, be_actor, taken);
    }
    nv_gate_wait(agenda->scheduler_gate);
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
    while (agenda->heap.count > 0 && nv_agenda_next_ps(agenda) <= until_ps) {
        move_to(agenda, nv_agenda_next_ps(agenda));
        wake_first_addressee(agenda);
    }
    move_to(agenda, until_ps);
}

void nv_agenda_restart(nv_agenda *agenda)
{
    assert(agenda->heap.count == 0);
    agenda->now_ps = 0;
    agenda->origin_s = nv_engine_clock_s();
}

void nv_agenda_dismiss(nv_agenda *agenda)
{
    agenda->dismissing = true;
    for (uint32_t i = 1; i <= MAX_ACTORS; i++) {
        if (agenda->seats[i].seat_of_element) {
            nv_gate_open(agenda->seats[i].gate);
            nv_gate_wait(agenda->scheduler_gate);
        }
    }
    agenda->dismissing = false;
}
