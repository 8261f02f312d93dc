/* Lists the shifts, and adds them to ranks: group to group and place to place, each wrapping round. */
#include "collective/nccl/rounds.h"

static bool has_even_islands(const nv_communicator *communicator)
{
    uint32_t size = communicator->smallest_island;
    bool even = communicator->island_count * size == communicator->rank_count;
    for (uint32_t rank = 0; even && rank < communicator->rank_count; rank++)
        even = communicator->islands[rank] == communicator->islands[rank / size * size];
    return even;
}

nv_rounds nv_rounds_create(const nv_communicator *communicator, bool by_islands)
{
    uint32_t count = communicator->rank_count, wrap = 1;
    uint32_t groups = by_islands && has_even_islands(communicator) ? communicator->island_count : 1;
    nv_rounds rounds = {groups, count / groups, NV_NEW(uint32_t, count), NV_NEW(uint32_t, count)};
    while (wrap < count)
        wrap *= 2;
    /* The triangular numbers take every value once, modulo a power of two. */
    for (uint32_t i = 0, shift = 0, round = 0; round < count;
         i++, shift = (shift + (groups > 1 ? i : 1)) % wrap) {
        if (shift < count) {
            rounds.of_shift[shift] = round;
            rounds.shifts[round++] = shift;
        }
    }
    return rounds;
}

void nv_rounds_free(nv_rounds *rounds)
{
    free(rounds->shifts);
    free(rounds->of_shift);
    *rounds = (nv_rounds){0};
}

static uint32_t subtract(const nv_rounds *rounds, uint32_t rank, uint32_t other)
{
    uint32_t size = rounds->group_size;
    return (rounds->groups + rank / size - other / size) % rounds->groups * size +
           (rounds->groups * size + rank - other) % size;
}

uint32_t nv_round_receiver(const nv_rounds *rounds, uint32_t sender, uint32_t round)
{
    uint32_t size = rounds->group_size, shift = rounds->shifts[round];
    return (sender / size + shift / size) % rounds->groups * size + (sender + shift) % size;
}

uint32_t nv_round_sender(const nv_rounds *rounds, uint32_t receiver, uint32_t round)
{
    return subtract(rounds, receiver, rounds->shifts[round]);
}

uint32_t nv_round_between(const nv_rounds *rounds, uint32_t sender, uint32_t receiver)
{
    return rounds->of_shift[subtract(rounds, receiver, sender)];
}
