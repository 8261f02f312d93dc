/* Counts the spares and the empty places, and the share of the GPUs that they leave at work. */
#include "study/availability/nodes.h"

nv_node_pool nv_node_pool_create(const nv_inventory *inventory, const nv_availability_plan *plan)
{
    return (nv_node_pool){.inventory = inventory,
                          .plan = plan,
                          .spares = plan->spares,
                          .is_empty = NV_NEW(bool, inventory->node_count)};
}

void nv_node_pool_free(nv_node_pool *pool)
{
    free(pool->empty.items);
    free(pool->is_empty);
}

void nv_node_pool_lose(nv_node_pool *pool, uint32_t place)
{
    pool->is_empty[place] = true;
    pool->empty_gpus += pool->inventory->node_gpus[place];
    NV_PUSH(pool->empty, place);
    nv_node_pool_refill(pool);
}

void nv_node_pool_return(nv_node_pool *pool)
{
    pool->spares++;
}

void nv_node_pool_refill(nv_node_pool *pool)
{
    for (; pool->spares > 0 && pool->empty.count > 0; pool->spares--) {
        uint32_t place = pool->empty.items[--pool->empty.count];
        pool->is_empty[place] = false;
        pool->empty_gpus -= pool->inventory->node_gpus[place];
    }
}

static double capacity_without(const nv_node_pool *pool, uint32_t missing_gpus)
{
    uint32_t gpus = pool->inventory->topology->gpu_count, left = gpus - missing_gpus;
    if (pool->plan->wait && missing_gpus > 0)
        return 0;
    return (double)(left - left % pool->plan->replica_gpus) / gpus;
}

double nv_node_pool_capacity(const nv_node_pool *pool)
{
    return capacity_without(pool, pool->empty_gpus);
}

double nv_node_pool_capacity_if_refilled(const nv_node_pool *pool)
{
    uint32_t missing_gpus = pool->empty_gpus;
    for (uint32_t i = 0; i < NV_MIN(pool->spares, pool->empty.count); i++)
        missing_gpus -= pool->inventory->node_gpus[pool->empty.items[pool->empty.count - 1 - i]];
    return capacity_without(pool, missing_gpus);
}
