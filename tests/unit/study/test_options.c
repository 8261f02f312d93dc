/* The option table, through the commands that use it. */
#include "study/study.h"
#include "support/suite.h"

#include <string.h>

static nv_error error;

/* The "config" that a result would hold, on one line, for the caller to free; or NULL. */
static char *saved_config(const char *command, const char *json)
{
    nv_json *given = nv_json_parse(json, "f", &error);
    ck_assert_msg(given, "%s", error.message);
    const nv_config config = {&given->node, given};
    nv_study *study = nv_study_create(nv_command_find(command, &error), &config, NULL, &error);
    cJSON *saved = study ? nv_study_config(study) : NULL;
    char *text = cJSON_PrintUnformatted(saved);
    cJSON_Delete(saved);
    nv_study_free(study);
    nv_json_free(given);
    return text;
}

static const struct {
    const char *command, *given, *saved;
} savings[] = {
    {"run",
     "{'topology':'t','collective':'AllToAll','minbytes':'1K','maxbytes':4096,'ngpus':3,'root':0,'skew':'16',"
     "'jobs':2}",
     "{'topology':'t','set':[],'collective':['alltoall'],'sizes':[1024,2048,4096],'gpus':'0-2','algo':'auto',"
     "'proto':'auto','skew':16,'fidelity':'auto','fault':[],'seed':1}"},
    {"train", "{'topology':'t','job':'j','rank':'yes','exhaustive':false,'set':'a=1'}",
     "{'topology':'t','job':'j','set':['a=1'],'fidelity':'auto','fault':[],'seed':1,'rank':true}"},
    {"availability", "{'topology':'t','job_mtbf':'3h','mfu':'100%'}",
     "{'topology':'t','set':[],'days':30,'seed':1,'checkpoint_cost':'60 s','restart_cost':'600 s',"
     "'checkpoint_interval':'auto','mfu':'100%','job_mtbf':'10800 s'}"},
};

static char *with_double_quotes(const char *text)
{
    char *json = nv_strdup(text);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    return json;
}

START_TEST(options_are_saved_in_a_form_that_reads_back)
{
    char *given = with_double_quotes(savings[_i].given), *expected = with_double_quotes(savings[_i].saved);
    char *saved = saved_config(savings[_i].command, given);
    ck_assert_msg(saved, "%s", error.message);
    ck_assert_str_eq(saved, expected);
    char *again = saved_config(savings[_i].command, saved);
    ck_assert_pstr_eq(again, expected);
    free(again);
    free(saved);
    free(expected);
    free(given);
}
END_TEST

static const char *const refusals[][3] = {
    {"run", "{}", "f:1: no \"topology\" is given"},
    {"run", "{'topology':3}", "f:1: topology: expected text in quotes"},
    {"run", "{'topology':'t',\n'skew':17}", "f:2: skew: 17 is out of range; use 0 to 16"},
    {"run", "{'topology':'t','seed':[1]}", "f:1: seed: expected a single value"},
    {"run", "{'topology':'t','ngpus':2,'gpus':'0-1'}", "f:1: ngpus: cannot be used with --gpus"},
    {"run", "{'topology':'t','read':true}", "--read has no effect on these collectives"},
    {"availability", "{'topology':'t','job':'j','mfu':0.4}", "f:1: mfu: --job gives this figure"},
};

START_TEST(bad_options_are_refused_at_their_place)
{
    char *given = with_double_quotes(refusals[_i][1]);
    ck_assert_ptr_null(saved_config(refusals[_i][0], given));
    ck_assert_msg(strstr(error.message, refusals[_i][2]) == error.message, "%s", error.message);
    free(given);
}
END_TEST

static void check_row(const nv_command *command, const nv_option *option)
{
    ck_assert_msg(nv_option_find(command->groups, option->key) == option, "%s has --%s twice", command->name,
                  option->key);
    ck_assert_msg(!option->type != !option->refusal, "--%s needs a type or a refusal", option->key);
    ck_assert_msg(!option->type || option->field_bytes == option->type->field_bytes,
                  "--%s has a field of another type", option->key);
    ck_assert_uint_le(option->offset + option->field_bytes, command->study_bytes);
    ck_assert_int_eq(option->render != NULL, option->type == &nv_output_option);
    if (option->help)
        ck_assert_int_eq(option->value == NULL, option->type == &nv_flag_option);
}

START_TEST(every_row_fits_its_command)
{
    for (const nv_command *const *command = nv_commands; *command; command++) {
        NV_EACH_OPTION (option, (*command)->groups)
            check_row(*command, option);
        const char *key_of_letter[128] = {0};
        nv_accepted_options accepted = nv_command_options(*command);
        NV_EACH_OPTION (option, accepted.groups) {
            const char **key = &key_of_letter[(unsigned char)option->letter];
            ck_assert_msg(!option->letter || !*key || strcmp(*key, option->key) == 0, "-%c has two meanings",
                          option->letter);
            *key = option->key;
        }
    }
    for (const nv_command *const *command = nv_repeatable_commands; *command; command++)
        ck_assert((*command)->format && (*command)->metric_fields && nv_config_option(*command, "jobs"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, options_are_saved_in_a_form_that_reads_back, 0, NV_COUNT(savings));
    tcase_add_loop_test(tests, bad_options_are_refused_at_their_place, 0, NV_COUNT(refusals));
    tcase_add_test(tests, every_row_fits_its_command);
}
