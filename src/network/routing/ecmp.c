/* ECMP: each device hashes the connection to one link. The device is hashed too, so that one level's choice
 * does not decide the next one's. */
#include "base/random.h"
#include "network/routing/rule.h"

static uint32_t choose(const nv_routing_query *query)
{
    return (uint32_t)(nv_hash_more(query->flow_hash, query->candidates[0].from) % query->count);
}

const nv_routing_rule nv_routing_ecmp = {.choose = choose, .per_connection = true};
