#include "support/graphs.h"
#include "workload/training/memory.h"
#include "workload/training/placement.h"
#include "workload/training/step.h"

/* A model small enough to follow by hand, on the first GPUs of `opened`. Release with nv_job_free. */
static nv_job small_job(machine opened, nv_layout layout, uint32_t micro_batches)
{
    layout.context = layout.micro_batch = 1;
    layout.virtual_stages = NV_MAX(layout.virtual_stages, 1);
    layout.bucket_bytes = 4 << 20;
    nv_job job = {.model = {.layers = 2 * layout.pipeline * layout.virtual_stages,
                            .hidden = 1024,
                            .ffn_hidden = 4096,
                            .sequence = 512,
                            .experts = layout.expert,
                            .experts_per_token = 1,
                            .batch = micro_batches * layout.data,
                            .phase = NV_PHASE_TRAINING,
                            .dtype = NV_DTYPE_BF16,
                            .gradient_dtype = NV_DTYPE_BF16},
                  .layout = layout,
                  .overlap_gradients = true,
                  .order = {NV_AXIS_TENSOR, NV_AXIS_EXPERT, NV_AXIS_DATA, NV_AXIS_PIPELINE, NV_AXIS_CONTEXT},
                  .sustained_tflops = 1,
                  .checkpoint.target = NV_CHECKPOINT_NONE};
    for (uint32_t i = 0; i < nv_layout_gpus(layout); i++)
        NV_PUSH(job.gpus, opened.topology->gpus[i]);
    return job;
}

static nv_job_graph build(machine opened, const nv_job *job)
{
    nv_job_graph graph = {0};
    nv_error error = {0};
    ck_assert_msg(nv_job_build_step(job, job->layout, opened.paths, &graph, NULL, &error), "%s",
                  error.message);
    return graph;
}

static int64_t step_with_free_communication(const nv_job_graph *graph, int64_t *ends_ps)
{
    int64_t *durations_ps = NV_NEW(int64_t, graph->operations.count);
    for (uint32_t i = 0; i < graph->operations.count; i++)
        durations_ps[i] = graph->operations.items[i].duration_ps;
    int64_t step_ps = nv_job_graph_schedule(graph, durations_ps, ends_ps);
    free(durations_ps);
    return step_ps;
}

/* With v chunks a stage there are (mv + p - 1) passes each way, of which mv are a stage's own. Fewer
 * micro-batches than stages cannot keep an interleaved pipeline full: one's way through it sets the time. */
START_TEST(pipeline_takes_mv_plus_p_minus_one_slots)
{
    machine opened = open_machine("dgx_h100", NULL);
    int64_t layer_ps = INT64_C(512) * (24 * 1024 * 1024 + 4 * 512 * 1024);
    for (uint32_t stages = 1; stages <= 8; stages++)
        for (uint32_t micro_batches = 1; micro_batches <= 25; micro_batches++) {
            uint32_t chunks = stages == 1 ? 1 : (uint32_t)_i;
            nv_job job =
                small_job(opened, (nv_layout){1, stages, 1, 1, .virtual_stages = chunks}, micro_batches);
            nv_job_graph graph = build(opened, &job);
            int64_t *ends_ps = NV_NEW(int64_t, graph.operations.count);
            int64_t slots = NV_MAX(micro_batches * chunks + stages - 1, stages * chunks + micro_batches - 1);
            ck_assert_int_eq(step_with_free_communication(&graph, ends_ps), slots * 3 * 2 * layer_ps);
            free(ends_ps);
            nv_job_graph_free(&graph);
            nv_job_free(&job);
        }
    close_machine(opened);
}
END_TEST

START_TEST(stages_alternate_after_running_ahead)
{
    static const char *const expected[] = {"FFFBFBFBBB", "FFBFBFBFBB", "FBFBFBFBFB"};
    machine opened = open_machine("dgx_h100", NULL);
    nv_job job = small_job(opened, (nv_layout){1, 3, 1, .expert = 1}, 5);
    nv_job_graph graph = build(opened, &job);
    char orders[3][16] = {{0}};
    uint32_t computes[3] = {0};
    for (uint32_t i = 0; i < graph.operations.count; i++) {
        const nv_operation *operation = &graph.operations.items[i];
        if (operation->work == NV_WORK_COMPUTE) /* nothing interrupts a pass */
            orders[operation->stage][computes[operation->stage]++] = operation->backward ? 'B' : 'F';
    }
    for (int stage = 0; stage < 3; stage++)
        ck_assert_str_eq(orders[stage], expected[stage]);
    nv_job_graph_free(&graph);
    nv_job_free(&job);
    close_machine(opened);
}
END_TEST

/* Two layers of 12 x 1024^2 parameters in bf16 are 48 MiB, and the first block's gradients are ready when
 * two thirds of its layer's backward pass are done. */
START_TEST(buckets_hold_every_gradient_and_start_in_the_last_backward_pass)
{
    machine opened = open_machine("dgx_h100", NULL);
    nv_job job = small_job(opened, (nv_layout){1, 1, 8, .expert = 1}, 3);
    job.layout.bucket_bytes = 5 << 20;
    job.overlap_gradients = _i;
    nv_job_graph graph = build(opened, &job);
    int64_t *ends_ps = NV_NEW(int64_t, graph.operations.count);
    int64_t step_ps = step_with_free_communication(&graph, ends_ps), first_ps = NV_NEVER;
    uint64_t total_bytes = 0, buckets = 0;
    for (uint32_t i = 0; i < graph.operations.count; i++) {
        if (graph.operations.items[i].work != NV_WORK_DATA)
            continue;
        total_bytes += graph.waves.items[graph.operations.items[i].wave].collective.size_bytes;
        first_ps = NV_MIN(first_ps, ends_ps[i]);
        buckets++;
    }
    ck_assert_uint_eq(total_bytes, 48 << 20);
    ck_assert_uint_eq(buckets, 10);
    int64_t backward_ps = step_ps / 3 * 2 / 3, ffn_backward_ps = INT64_C(2) * 512 * 16 * 1024 * 1024;
    ck_assert_int_eq(first_ps, job.overlap_gradients ? step_ps - backward_ps + ffn_backward_ps : step_ps);
    free(ends_ps);
    nv_job_graph_free(&graph);
    nv_job_free(&job);
    close_machine(opened);
}
END_TEST

static void assert_groups(machine opened, const nv_job *job, uint32_t stage, unsigned axes,
                          const char *expected)
{
    nv_indices devices = {0};
    nv_text text = {0};
    uint32_t size = nv_place_groups(job, job->layout, stage, axes, &devices);
    for (uint32_t i = 0; i < devices.count; i++)
        nv_text_add(&text, "%s%u",
                    i == 0          ? ""
                    : i % size == 0 ? " "
                                    : ",",
                    nv_device_at(opened.topology, devices.items[i]).number);
    ck_assert_str_eq(nv_text_get(&text), expected);
    nv_text_free(&text);
    free(devices.items);
}

START_TEST(groups_follow_the_placement_order)
{
    machine opened = open_machine("dgx2", NULL);
    nv_job job = small_job(opened, (nv_layout){.tensor = 2, .pipeline = 2, .data = 4, .expert = 2}, 1);
    unsigned replicas = NV_AXIS_BIT(NV_AXIS_DATA) | NV_AXIS_BIT(NV_AXIS_EXPERT);
    assert_groups(opened, &job, 0, NV_AXIS_BIT(NV_AXIS_TENSOR), "0,1 2,3 4,5 6,7");
    assert_groups(opened, &job, 0, NV_AXIS_BIT(NV_AXIS_EXPERT), "0,2 1,3 4,6 5,7");
    assert_groups(opened, &job, 0, NV_AXIS_BIT(NV_AXIS_DATA), "0,4 1,5 2,6 3,7");
    assert_groups(opened, &job, 1, replicas, "8,10,12,14 9,11,13,15");
    job.order[0] = NV_AXIS_PIPELINE;
    job.order[3] = NV_AXIS_TENSOR;
    assert_groups(opened, &job, 1, NV_AXIS_BIT(NV_AXIS_TENSOR), "1,9 3,11 5,13 7,15");
    nv_job_free(&job);
    close_machine(opened);
}
END_TEST

/* GPT-3: 96 x 12 x 12288^2 parameters in its matrices; 72 B s l h^2 (1 + s / 6h) operations a step. */
START_TEST(model_arithmetic_matches_the_usual_formulas)
{
    nv_job job = {.model = {.layers = 96,
                            .hidden = 12288,
                            .ffn_hidden = 4 * 12288,
                            .sequence = 2048,
                            .experts = 1,
                            .experts_per_token = 1,
                            .batch = 1536,
                            .phase = NV_PHASE_TRAINING,
                            .dtype = NV_DTYPE_BF16,
                            .gradient_dtype = NV_DTYPE_BF16}};
    double parameters = 96.0 * 12 * 12288 * 12288, units = 2048.0 * 12288;
    assert_near(nv_model_parameter_count(&job.model), parameters + (2 * 96 + 1) * 12288, 1e-12);
    assert_near(nv_model_step_flops(&job.model), 6.0 * 1536 * 2048 * parameters * (1 + 2048.0 / 6 / 12288),
                1e-12);

    nv_layout layout = {.tensor = 8,
                        .pipeline = 8,
                        .data = 4,
                        .expert = 1,
                        .context = 1,
                        .virtual_stages = 1,
                        .micro_batch = 1};
    assert_near(nv_layout_memory(&job, layout).total_bytes,
                16 * parameters / 64 + 96 * units * (10 + 24 / 8.0), 1e-12);
    job.sequence_parallel = true;
    job.sharding = NV_SHARD_OPTIMIZER;
    assert_near(nv_layout_memory(&job, layout).total_bytes,
                (4 + 12 / 4.0) * parameters / 64 + 96 * units * 34 / 8, 1e-12);
}
END_TEST

/* Llama 3 405B has 126 layers in 128 chunks, and DeepSeek-V3 61 in 16. */
START_TEST(short_chunks_are_at_the_ends)
{
    nv_layout llama = {.pipeline = 16, .virtual_stages = 8}, deepseek = {.pipeline = 16, .virtual_stages = 1};
    for (uint32_t chunk = 0; chunk <= 128; chunk++)
        ck_assert_uint_eq(nv_layout_first_layer(llama, &(nv_model){.layers = 126}, chunk),
                          chunk == 0 ? 0 : NV_MIN(chunk - 1, 126));
    static const uint32_t firsts[] = {0, 3, 7, 11, 15, 19, 23, 27, 31, 35, 39, 43, 47, 51, 55, 58, 61};
    for (uint32_t chunk = 0; chunk <= 16; chunk++)
        ck_assert_uint_eq(nv_layout_first_layer(deepseek, &(nv_model){.layers = 61}, chunk), firsts[chunk]);
}
END_TEST

/* Against every choice of 3 of 16 experts, from every choice of `_i` of their 4 groups. */
START_TEST(places_visited_match_a_count_of_every_routing)
{
    nv_model model = {
        .experts = 16, .experts_per_token = 3, .expert_groups = 4, .groups_per_token = (uint32_t)_i};
    for (uint32_t places = 1; places <= 16; places *= 2) {
        double visits = 0, routings = 0;
        for (unsigned groups = 0; groups < 16; groups++)
            for (unsigned experts = 0; __builtin_popcount(groups) == _i && experts < 1U << 16; experts++) {
                unsigned used_groups = 0, used_places = 0;
                for (uint32_t expert = 0; __builtin_popcount(experts) == 3 && expert < 16; expert++) {
                    used_groups |= (experts >> expert & 1) << expert / 4;
                    used_places |= (experts >> expert & 1) << expert * places / 16;
                }
                if (used_groups != 0 && (used_groups & ~groups) == 0) {
                    visits += __builtin_popcount(used_places);
                    routings++;
                }
            }
        assert_near(nv_model_places_visited(&model, places), visits / routings, 1e-9);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, short_chunks_are_at_the_ends);
    tcase_add_loop_test(tests, places_visited_match_a_count_of_every_routing, 1, 5);
    tcase_add_loop_test(tests, pipeline_takes_mv_plus_p_minus_one_slots, 1, 5);
    tcase_add_test(tests, stages_alternate_after_running_ahead);
    tcase_add_loop_test(tests, buckets_hold_every_gradient_and_start_in_the_last_backward_pass, 0, 2);
    tcase_add_test(tests, groups_follow_the_placement_order);
    tcase_add_test(tests, model_arithmetic_matches_the_usual_formulas);
}
