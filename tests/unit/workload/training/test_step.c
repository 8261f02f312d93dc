#include "support/graphs.h"
#include "workload/training/placement.h"
#include "workload/training/step.h"

/* A model small enough to follow by hand, on the first GPUs of `opened`. Release with nv_job_free. */
static nv_job small_job(machine opened, nv_layout layout, uint32_t micro_batches)
{
    nv_job job = {.model = {.layers = 2 * layout.pipeline,
                            .hidden = 1024,
                            .ffn_hidden = 4096,
                            .sequence = 512,
                            .experts = layout.expert,
                            .experts_per_token = 1,
                            .batch = micro_batches * layout.data,
                            .micro_batch = 1,
                            .dtype = NV_DTYPE_BF16,
                            .gradient_dtype = NV_DTYPE_BF16},
                  .layout = layout,
                  .overlap_gradients = true,
                  .bucket_bytes = 4 << 20,
                  .order = {NV_AXIS_TENSOR, NV_AXIS_EXPERT, NV_AXIS_DATA, NV_AXIS_PIPELINE},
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
    ck_assert_msg(nv_job_build_step(job, job->layout, opened.paths, &graph, &error), "%s", error.message);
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

/* (m + p - 1) passes each way, of which m are a stage's own: a bubble of (p - 1) / (m + p - 1). */
START_TEST(pipeline_takes_m_plus_p_minus_one_slots)
{
    machine opened = open_machine("dgx_h100", NULL);
    int64_t layer_ps = INT64_C(512) * (24 * 1024 * 1024 + 4 * 512 * 1024);
    for (uint32_t stages = 1; stages <= 8; stages++)
        for (uint32_t micro_batches = 1; micro_batches <= 10; micro_batches++) {
            nv_job job = small_job(opened, (nv_layout){1, stages, 1, 1}, micro_batches);
            nv_job_graph graph = build(opened, &job);
            int64_t *ends_ps = NV_NEW(int64_t, graph.operations.count);
            ck_assert_int_eq(step_with_free_communication(&graph, ends_ps),
                             (micro_batches + stages - 1) * 3 * 2 * layer_ps);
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
    nv_job job = small_job(opened, (nv_layout){1, 3, 1, 1}, 5);
    nv_job_graph graph = build(opened, &job);
    char orders[3][16] = {{0}};
    uint32_t computes[3] = {0};
    for (uint32_t i = 0; i < graph.operations.count; i++) {
        const nv_operation *operation = &graph.operations.items[i];
        if (operation->work == NV_WORK_COMPUTE) /* a pass is two layers of two blocks */
            orders[operation->stage][computes[operation->stage]++ / 4] = operation->backward ? 'B' : 'F';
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
    nv_job job = small_job(opened, (nv_layout){1, 1, 8, 1}, 3);
    job.bucket_bytes = 5 << 20;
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
                    opened.topology->devices[devices.items[i]].number);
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

/* GPT-3: 96 x 12 x 12288^2 parameters in its layers; 72 B s l h^2 (1 + s / 6h) operations a step. */
START_TEST(model_arithmetic_matches_the_usual_formulas)
{
    nv_job job = {.model = {.layers = 96,
                            .hidden = 12288,
                            .ffn_hidden = 4 * 12288,
                            .sequence = 2048,
                            .experts = 1,
                            .experts_per_token = 1,
                            .batch = 1536,
                            .micro_batch = 1,
                            .dtype = NV_DTYPE_BF16,
                            .gradient_dtype = NV_DTYPE_BF16}};
    double parameters = 96.0 * 12 * 12288 * 12288, units = 2048.0 * 12288;
    assert_near(nv_model_parameter_count(&job.model), parameters, 1e-12);
    assert_near(nv_model_step_flops(&job.model), 6.0 * 1536 * 2048 * parameters * (1 + 2048.0 / 6 / 12288),
                1e-12);

    nv_layout layout = {.tensor = 8, .pipeline = 8, .data = 4, .expert = 1};
    assert_near(nv_layout_memory(&job, layout).total_bytes,
                16 * parameters / 64 + 96 * units * (10 + 24 / 8.0), 1e-12);
    job.sequence_parallel = job.shard_optimizer = true;
    assert_near(nv_layout_memory(&job, layout).total_bytes,
                (4 + 12 / 4.0) * parameters / 64 + 96 * units * 34 / 8, 1e-12);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, pipeline_takes_m_plus_p_minus_one_slots);
    tcase_add_test(tests, stages_alternate_after_running_ahead);
    tcase_add_loop_test(tests, buckets_hold_every_gradient_and_start_in_the_last_backward_pass, 0, 2);
    tcase_add_test(tests, groups_follow_the_placement_order);
    tcase_add_test(tests, model_arithmetic_matches_the_usual_formulas);
}
