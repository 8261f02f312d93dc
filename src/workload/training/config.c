/* Reads the keys by which the families of models name their shapes. */
#include "workload/training/config.h"

#include "base/json/json.h"

#include <string.h>

/* Families whose feed-forward block has two matrices. No key says so, and in all others it has three. */
static const char *const ungated_families[] = {"gpt2", "gpt_neox", "gptj",      "gpt_bigcode",
                                               "opt",  "bloom",    "falcon",    "mpt",
                                               "phi",  "nemotron", "starcoder2"};

/* The first of some keys, given with spaces between them, that has a value. */
static const nv_json *find(const nv_json *config, const char *keys)
{
    char *words = nv_strdup(keys), *rest = NULL;
    const nv_json *found = NULL;
    for (char *key = strtok_r(words, " ", &rest); key && !found; key = strtok_r(NULL, " ", &rest)) {
        found = nv_json_get(config, key);
        if (found && found->type == NV_JSON_NULL)
            found = NULL;
    }
    free(words);
    return found;
}

static bool refuse_other_shapes(const nv_json *config, nv_error *error)
{
    static const char *const steps[] = {
        "moe_layer_freq",      "decoder_sparse_step", "interleave_moe_layer_step",
        "expert_layer_period", "attn_layer_period",   "full_attention_interval"};
    const nv_json *odd = find(config, "hybrid_override_pattern block_configs linear_attn_config");
    const nv_json *listed = find(config, "mlp_only_layers");
    if (listed && listed->count > 0)
        odd = listed;
    for (size_t i = 0; i < NV_COUNT(steps); i++)
        if (find(config, steps[i]) && find(config, steps[i])->number != 1)
            odd = find(config, steps[i]);
    return !odd ||
           nv_json_fail(odd, error,
                        "it makes layers differ, and nvsim's are alike but for dense ones at the start; "
                        "give the nearest shape in the job's \"model\"");
}

static bool read_sizes(const nv_json *config, nv_model *model, nv_error *error)
{
    uint32_t plain_head_size = 0, shared_hidden = 0;
    const struct {
        const char *keys;
        uint32_t *field, min, max;
    } sizes[] = {
        {"num_hidden_layers n_layer n_layers", &model->layers, 1, NV_MAX_MODEL_LAYERS},
        {"hidden_size n_embd d_model", &model->hidden, 1, NV_MAX_MODEL_WIDTH},
        {"num_attention_heads n_head n_heads", &model->heads, 1, NV_MAX_MODEL_WIDTH},
        {"num_key_value_heads num_kv_heads", &model->kv_heads, 1, NV_MAX_MODEL_WIDTH},
        {"head_dim", &model->head_size, 1, NV_MAX_MODEL_WIDTH},
        {"qk_nope_head_dim", &plain_head_size, 0, NV_MAX_MODEL_WIDTH},
        {"qk_rope_head_dim", &model->rope_size, 0, NV_MAX_MODEL_WIDTH},
        {"v_head_dim", &model->value_head_size, 1, NV_MAX_MODEL_WIDTH},
        {"q_lora_rank", &model->query_rank, 0, NV_MAX_MODEL_WIDTH},
        {"kv_lora_rank", &model->kv_rank, 0, NV_MAX_MODEL_WIDTH},
        {"vocab_size", &model->vocabulary, 0, NV_MAX_MODEL_TOKENS},
        {"moe_intermediate_size intermediate_size n_inner ffn_dim", &model->ffn_hidden, 1,
         4 * NV_MAX_MODEL_WIDTH},
        {"intermediate_size", &model->dense_ffn_hidden, 1, 4 * NV_MAX_MODEL_WIDTH},
        {"first_k_dense_replace", &model->dense_layers, 0, NV_MAX_MODEL_LAYERS},
        {"num_local_experts num_experts n_routed_experts", &model->experts, 1, NV_MAX_MODEL_EXPERTS},
        {"num_experts_per_tok", &model->experts_per_token, 1, NV_MAX_MODEL_EXPERTS},
        {"n_shared_experts num_shared_experts", &model->shared_experts, 0, NV_MAX_MODEL_EXPERTS},
        {"shared_expert_intermediate_size", &shared_hidden, 0, 4 * NV_MAX_MODEL_WIDTH},
        {"n_group", &model->expert_groups, 1, NV_MAX_MODEL_EXPERTS},
        {"topk_group", &model->groups_per_token, 1, NV_MAX_MODEL_EXPERTS},
    };
    for (size_t i = 0; i < NV_COUNT(sizes); i++)
        if (!nv_json_count(find(config, sizes[i].keys), sizes[i].min, sizes[i].max, sizes[i].field, error))
            return false;
    if (plain_head_size > 0)
        model->head_size = plain_head_size + model->rope_size;
    if (shared_hidden > 0 && model->ffn_hidden > 0)
        model->shared_experts = (shared_hidden + model->ffn_hidden / 2) / model->ffn_hidden;
    return (model->layers > 0 && model->hidden > 0) ||
           nv_json_fail(config, error,
                        "it lacks num_hidden_layers or hidden_size; name a model's config.json");
}

static bool read_config(const nv_json *root, nv_model *model, nv_error *error)
{
    const nv_json *config = find(root, "text_config") ? find(root, "text_config") : root;
    const nv_json *tied = find(find(config, "tie_word_embeddings") ? config : root, "tie_word_embeddings");
    const nv_json *one_kv_head = find(config, "multi_query");
    const char *family = "";
    if (!nv_json_expect(config, NV_JSON_OBJECT, error) || !nv_json_expect(tied, NV_JSON_FLAG, error) ||
        !nv_json_string(find(config, "model_type"), &family, error) || !refuse_other_shapes(config, error))
        return false;
    /* Hugging Face Transformers ties the embeddings by default, and leaves defaults out of the files that it
     * writes. */
    model->tied_embeddings = tied ? tied->number == 1 : find(root, "transformers_version") != NULL;
    model->kv_heads = one_kv_head && one_kv_head->number == 1;
    model->gated_ffn = true;
    for (size_t i = 0; i < NV_COUNT(ungated_families); i++)
        model->gated_ffn &= strcmp(family, ungated_families[i]) != 0;
    return read_sizes(config, model, error);
}

bool nv_model_read_config(const char *path, nv_model *model, nv_error *error)
{
    nv_json *root = nv_json_read(path, error);
    bool ok = root && read_config(root, model, error);
    nv_json_free(root);
    return ok;
}
