/* The options that commands share: the machine, and how it is simulated. */
#include "sim/faults/fault.h"
#include "study/study.h"

const nv_option_group nv_topology_operand = {
    .rows =
        (const nv_option[]){
            NV_TOPOLOGY_ROW(.value = "TOPOLOGY",
                            .missing = "no \"topology\" is given; name a file or a shipped machine"),
            {0},
        },
};

static bool check_env(void *self, const nv_config *config, nv_error *error)
{
    const nv_strings *env = &((nv_study *)self)->env;
    for (uint32_t i = 0; i < env->count; i++) {
        if (!nv_env_is_variable(env->items[i])) {
            nv_fail(error, NV_BAD_INPUT, "'%.60s' is not a variable of NCCL; write NCCL_NAME=VALUE",
                    env->items[i]);
            return nv_config_fail_in(config, "env", error);
        }
    }
    return true;
}

const nv_option_group nv_machine_options = {
    .title = "Machine",
    .rows =
        (const nv_option[]){
            {"set", NV_FIELD(texts, nv_study, settings), .saved = NV_SAVED_ALWAYS, .repeats = true,
             .value = "PATH=VALUE",
             .help = "override a parameter, such as nodes=4, nvlink.generation=5 or nvlink.ber=1e-6 "
                     "('nvsim info TOPOLOGY --parameters' lists them)"},
            {"env", NV_FIELD(texts, nv_study, env), .repeats = true, .value = "NAME=VALUE",
             .help = "set one of NCCL's variables, such as NCCL_ALGO=^NVLS or NCCL_MIN_NCHANNELS=32"},
            {0},
        },
    .finish = check_env,
};

static bool read_fault_files(void *self, const nv_config *config, nv_error *error)
{
    nv_study *study = self;
    for (uint32_t i = 0; i < study->fault_files.count; i++)
        if (!nv_fault_file_read(study->fault_files.items[i], &study->sim.faults, error))
            return nv_json_get(config->origin, "faults") && nv_config_fail_in(config, "faults", error);
    return true;
}

const nv_option_group nv_simulation_options = {
    "Simulation",
    (const nv_option[]){
        {"fidelity", NV_FIELD(choice, nv_study, sim.fidelity), .choices = nv_fidelity_names,
         .by_default = "auto", .saved = NV_SAVED_ALWAYS, .value = "GRAIN",
         .help = "the unit of simulation, where finer is slower and auto takes the finest that is quick"},
        {"fold", NV_FIELD(choice, nv_study, sim.fold), .choices = nv_fold_mode_names, .by_default = "auto",
         .value = "MODE",
         .help = "simulate identical parts of a large job once (auto), every part (off), or fold even a "
                 "small job (on)"},
        {"skip", NV_FIELD(choice, nv_study, sim.skip), .choices = (const char *const[]){"auto", "off", NULL},
         .by_default = "auto", .value = "MODE",
         .help = "whether trains and flows skip forward over a steady state"},
        {"fault", NV_FIELD(texts, nv_study, sim.faults), .choices = nv_fault_kind_names,
         .saved = NV_SAVED_ALWAYS, .repeats = true, .value = "SPEC",
         .help =
             "inject KIND[,on=TARGET][,at=TIME][,for=TIME][,rate=X]. KIND is ber (also takes to=, over=), "
             "burst (length=, gap=), link_flap (outage=), lane_down, link_down, switch_down, gpu_down, "
             "link_slow or gpu_slow (rate= is the share left). "
             "TARGET is such as gpu0, gpu0/link3, gpu0/link3/lane1 or nvswitch2, with * as a wildcard"},
        {"faults", NV_FIELD(texts, nv_study, fault_files), .saved = NV_SAVED_NEVER, .repeats = true,
         .is_input = true, .value = "FILE", .help = "inject a JSON list of faults"},
        NV_SEED_ROW,
        NV_JOBS_ROW,
        {0},
    },
    .finish = read_fault_files,
};
