/* Declares, checks and lazily evaluates variables, and runs an entry's "for" loops. */
#include "topology/load/scope.h"

#include "base/limits.h"
#include "base/text/suggest.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* A step is about the time to read one character of an expression. */
enum {
    TURN_WORK = 4,
    MAX_DEPENDENCY_DEPTH = 32,
};

bool nv_spend(uint64_t *work, uint64_t steps, const nv_json *place, nv_error *error)
{
    *work += steps;
    return *work <= NV_MAX_EXPANSION_STEPS ||
           nv_json_fail(
               place, error,
               "expanding the topology takes more than the limit of %d steps; use smaller counts, or "
               "index arithmetic in place of a loop that \"if\" mostly skips",
               NV_MAX_EXPANSION_STEPS);
}

static bool is_named(const char *name, const char *word, size_t length)
{
    return name[0] == word[0] && strncmp(name, word, length) == 0 && name[length] == '\0';
}

static bool fail_unknown(const nv_scope *scope, const char *name, size_t length, nv_error *error)
{
    const char *names[NV_MAX_VARIABLES + NV_MAX_LOOPS + 2] = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < scope->index_count && scope->evaluating == 0; i++)
        names[count++] = scope->indices[i].name;
    for (uint32_t i = 0; i < scope->variables.count; i++)
        names[count++] = scope->variables.items[i].name;
    char *word = nv_format("%.*s", (int)NV_MIN(length, 80), name);
    if (count > 0)
        nv_fail_unknown(error, "variable", word, names);
    else
        nv_fail(error, NV_BAD_INPUT, "unknown variable '%s'; this topology has none", word);
    free(word);
    return false;
}

static nv_variable *find(nv_scope *scope, const char *name, size_t length)
{
    *scope->environment.work += scope->variables.count / 8;
    for (uint32_t i = 0; i < scope->variables.count; i++)
        if (is_named(scope->variables.items[i].name, name, length))
            return &scope->variables.items[i];
    return NULL;
}

nv_variable *nv_scope_find(nv_scope *scope, const char *name, nv_error *error)
{
    nv_variable *variable = find(scope, name, strlen(name));
    if (!variable)
        fail_unknown(scope, name, strlen(name), error);
    return variable;
}

static bool assign_choice(nv_variable *variable, const nv_json *choices, const nv_value *value,
                          nv_error *error)
{
    const char **names = NV_NEW(const char *, choices->count + 1);
    for (uint32_t i = 0; i < choices->count; i++)
        names[i] = choices->items[i].text;
    nv_text word = {0};
    nv_value_add(&word, value);
    uint32_t index = 0;
    variable->known = nv_parse_choice(nv_text_get(&word), variable->name, names, &index, error);
    if (variable->known)
        variable->value = nv_value_of(&choices->items[index]);
    nv_text_free(&word);
    free((void *)names);
    return variable->known;
}

bool nv_variable_assign(nv_variable *variable, nv_value value, nv_error *error)
{
    const nv_json *choices = nv_json_get(variable->rules, "choices");
    if (choices)
        return assign_choice(variable, choices, &value, error);
    const nv_json *min = nv_json_get(variable->rules, "min");
    const nv_json *max = nv_json_get(variable->rules, "max");
    const nv_json *whole = nv_json_get(variable->rules, "whole");
    if ((min || max || whole) && (value.list || value.text))
        return nv_fail(error, NV_BAD_INPUT, "%s must be a number", variable->name);
    if (whole && whole->number > 0 && value.number != floor(value.number))
        return nv_fail(error, NV_BAD_INPUT, "%s is %g, but must be a whole number", variable->name,
                       value.number);
    if (min && value.number < nv_value_of(min).number)
        return nv_fail(error, NV_BAD_INPUT, "%s is %.15g, but must be at least %s", variable->name,
                       value.number, min->text);
    if (max && value.number > nv_value_of(max).number)
        return nv_fail(error, NV_BAD_INPUT, "%s is %.15g, but must be at most %s", variable->name,
                       value.number, max->text);
    variable->value = value;
    variable->known = true;
    return true;
}

/* A number, or a ratio such as 2:1. */
static bool parse_ratio(const char *text, double *number, nv_error *error)
{
    const char *end = text;
    double divisor = 0;
    if (!nv_scan_number(text, number, &end) || *end != ':')
        return nv_parse_number(text, number, error);
    if (!nv_parse_number(end + 1, &divisor, error) || divisor <= 0 || !isfinite(*number / divisor))
        return nv_fail(error, NV_BAD_INPUT, "'%.60s' is not a ratio such as 2:1", text);
    *number /= divisor;
    return true;
}

bool nv_variable_assign_text(nv_variable *variable, const char *text, nv_error *error)
{
    if (nv_json_get(variable->rules, "choices"))
        return nv_variable_assign(variable, (nv_value){.text = text, .length = strlen(text)}, error);
    if (variable->definition->type == NV_JSON_ARRAY)
        return nv_fail(error, NV_BAD_INPUT, "%s is a list; change it under \"variables\" in a topology file",
                       variable->name);
    bool flag = false;
    double number = 0;
    if (variable->is_flag ? !nv_parse_flag(text, &flag, error) : !parse_ratio(text, &number, error))
        return false;
    return nv_variable_assign(variable, (nv_value){.number = variable->is_flag ? flag : number}, error);
}

bool nv_scope_fail_in(const nv_scope *scope, const nv_json *json, nv_error *error)
{
    return !scope->error_has_place && nv_json_fail_in(json, error);
}

static bool evaluate(nv_scope *scope, nv_variable *variable, nv_error *error)
{
    const nv_json *definition = variable->definition;
    scope->error_has_place = variable->evaluating || scope->evaluating >= MAX_DEPENDENCY_DEPTH;
    if (scope->error_has_place)
        return nv_json_fail(definition, error, "%s depends on %s; give it a value", variable->name,
                            variable->evaluating ? "itself" : "a chain of more than 32 variables");
    nv_value value = nv_value_of(definition);
    variable->evaluating = true;
    scope->evaluating++;
    bool known = nv_json_get(variable->rules, "choices") || nv_scope_value(scope, definition, &value, error);
    scope->evaluating--;
    variable->evaluating = false;
    known = known && (nv_variable_assign(variable, value, error) || nv_json_fail_in(definition, error));
    scope->error_has_place = !known;
    return known;
}

static bool look_up(void *self, const char *name, size_t length, nv_value *value, nv_error *error)
{
    nv_scope *scope = self;
    for (uint32_t i = scope->evaluating > 0 ? 0 : scope->index_count; i-- > 0;) {
        if (is_named(scope->indices[i].name, name, length)) {
            *value = scope->indices[i].value;
            return true;
        }
    }
    nv_variable *variable = find(scope, name, length);
    if (!variable)
        return fail_unknown(scope, name, length, error);
    if (!variable->known && !evaluate(scope, variable, error))
        return false;
    variable->used = true;
    *value = variable->value;
    return true;
}

void nv_scope_init(nv_scope *scope, uint64_t *work)
{
    *scope = (nv_scope){.environment = {look_up, scope, work}};
}

void nv_scope_free(nv_scope *scope)
{
    free(scope->variables.items);
}

static bool check_name(const nv_json *member, nv_error *error)
{
    bool valid = member->key[0] != '\0' && !isdigit((unsigned char)member->key[0]);
    for (const char *at = member->key; *at; at++)
        valid = valid && (isalnum((unsigned char)*at) || *at == '_');
    return valid || nv_json_fail(member, error, "a name has letters, digits and _, and begins with a letter");
}

/* Objects and nulls have no value in an expression, even inside a list. */
static bool check_plain(const nv_json *json, uint64_t *work, nv_error *error)
{
    if (json->type == NV_JSON_OBJECT || json->type == NV_JSON_NULL)
        return nv_json_fail(json, error, "expected a number, true or false, a string or a list");
    NV_JSON_EACH (item, json)
        if (!check_plain(item, work, error))
            return false;
    return nv_spend(work, 1, json, error);
}

static bool check_rules(const nv_json *rules, uint64_t *work, nv_error *error)
{
    static const char *const keys[] = {"value", "min", "max", "whole", "choices", "help", NULL};
    const nv_json *choices = nv_json_get(rules, "choices");
    return nv_json_check_keys(rules, keys, error) && nv_json_need(rules, "value", error) &&
           nv_json_number(nv_json_get(rules, "min"), -INFINITY, INFINITY, &(double){0}, error) &&
           nv_json_number(nv_json_get(rules, "max"), -INFINITY, INFINITY, &(double){0}, error) &&
           nv_json_expect(nv_json_get(rules, "whole"), NV_JSON_FLAG, error) &&
           nv_json_expect(nv_json_get(rules, "help"), NV_JSON_STRING, error) &&
           nv_json_expect(choices, NV_JSON_ARRAY, error) && (!choices || check_plain(choices, work, error));
}

static bool declare(nv_scope *scope, const nv_json *member, nv_error *error)
{
    uint64_t *work = scope->environment.work;
    const nv_json *rules = member->type == NV_JSON_OBJECT ? member : NULL;
    if (!check_name(member, error) || (rules && !check_rules(rules, work, error)))
        return false;
    const nv_json *definition = rules ? nv_json_get(rules, "value") : member;
    if (!check_plain(definition, work, error) || !nv_spend(work, strlen(member->key) + 20, member, error))
        return false;
    nv_variable fresh = {member->key, rules, definition, .is_flag = definition->type == NV_JSON_FLAG};
    nv_variable *earlier = find(scope, member->key, strlen(member->key));
    if (earlier) {
        fresh.rules = rules ? rules : earlier->rules;
        *earlier = fresh;
    } else if (scope->variables.count < NV_MAX_VARIABLES) {
        NV_PUSH(scope->variables, fresh);
    } else {
        return nv_json_fail(member, error, "there are more than the limit of %d variables", NV_MAX_VARIABLES);
    }
    return true;
}

bool nv_scope_declare(nv_scope *scope, const nv_json *variables, nv_error *error)
{
    if (!nv_json_expect(variables, NV_JSON_OBJECT, error))
        return false;
    NV_JSON_EACH (member, variables)
        if (!nv_json_is_remark(member) && !declare(scope, member, error))
            return false;
    return true;
}

bool nv_scope_finish(nv_scope *scope, nv_error *error)
{
    for (uint32_t i = 0; i < scope->variables.count; i++)
        if (!scope->variables.items[i].known && !evaluate(scope, &scope->variables.items[i], error))
            return false;
    return true;
}

bool nv_scope_value(nv_scope *scope, const nv_json *json, nv_value *value, nv_error *error)
{
    *value = nv_value_of(json);
    if (json->type != NV_JSON_STRING)
        return check_plain(json, scope->environment.work, error);
    return (nv_evaluate(&scope->environment, json->text, value, error) ||
            nv_scope_fail_in(scope, json, error)) &&
           nv_spend(scope->environment.work, 0, json, error);
}

static bool to_count(const nv_json *json, const nv_value *value, uint32_t max, uint32_t *count,
                     nv_error *error)
{
    if (value->list || value->text)
        return nv_json_fail(json, error, "expected a whole number, found %s",
                            value->list ? "a list" : "text");
    if (value->number != floor(value->number))
        return nv_json_fail(json, error, "%g is not a whole number%s", value->number,
                            strchr(json->text, '/') ? "; // divides and rounds down" : "");
    if (value->number < 0 || value->number > max)
        return nv_json_fail(json, error, "%.15g is out of range; it must be from 0 to the limit of %u",
                            value->number, max);
    *count = (uint32_t)value->number;
    return true;
}

bool nv_scope_count(nv_scope *scope, const nv_json *json, uint32_t max, uint32_t *count, nv_error *error)
{
    nv_value value = {0};
    return !json || (nv_scope_value(scope, json, &value, error) && to_count(json, &value, max, count, error));
}

bool nv_scope_text(nv_scope *scope, const nv_json *json, nv_text *text, nv_error *error)
{
    const char *pattern = "";
    text->length = 0;
    if (!nv_json_scalar(json, &pattern, error))
        return false;
    if (!nv_interpolate(&scope->environment, pattern + strspn(pattern, " "), text, error))
        return nv_scope_fail_in(scope, json, error);
    while (text->length > 0 && text->chars[text->length - 1] == ' ')
        text->chars[--text->length] = '\0';
    return nv_spend(scope->environment.work, strspn(pattern, " "), json, error);
}

typedef struct {
    nv_scope *scope;
    const nv_json *entry, *condition;
    nv_visitor *visit;
    void *self;
} repetition;

static bool run_body(const repetition *repeat, nv_error *error)
{
    nv_value holds = {.number = 1};
    if (repeat->condition && !nv_scope_value(repeat->scope, repeat->condition, &holds, error))
        return false;
    if (holds.list || holds.text)
        return nv_json_fail(repeat->condition, error, "expected a condition, such as \"g < 4\"");
    return holds.number == 0 || repeat->visit(repeat->self, repeat->entry, error);
}

static bool run_loop(const repetition *repeat, const nv_json *loop, nv_error *error)
{
    while (loop && nv_json_is_remark(loop))
        loop = nv_json_next(loop);
    if (!loop)
        return run_body(repeat, error);
    nv_scope *scope = repeat->scope;
    nv_value range = {0};
    if (!check_name(loop, error) || !nv_scope_value(scope, loop, &range, error))
        return false;
    uint32_t turns = range.list ? range.list->count : 0;
    if (!range.list && !to_count(loop, &range, NV_MAX_EXPANSION_STEPS / TURN_WORK, &turns, error))
        return false;
    nv_loop_index *index = &scope->indices[scope->index_count++];
    bool done =
        nv_spend(scope->environment.work, (uint64_t)turns * TURN_WORK + strlen(loop->key), loop, error);
    for (uint32_t turn = 0; done && turn < turns; turn++) {
        *index = (nv_loop_index){loop->key, range.list ? nv_value_of(&range.list->items[turn])
                                                       : (nv_value){.number = turn}};
        done = run_loop(repeat, nv_json_next(loop), error);
    }
    scope->index_count--;
    return done;
}

bool nv_scope_repeat(nv_scope *scope, const nv_json *entry, nv_visitor *visit, void *self, nv_error *error)
{
    const nv_json *loops = nv_json_get(entry, "for");
    if (loops && loops->type != NV_JSON_OBJECT)
        return nv_json_fail(loops, error, "expected indices and their counts, such as {\"g\": 8, \"s\": 4}");
    if (loops && loops->count > NV_MAX_LOOPS)
        return nv_json_fail(loops, error, "there are more than the limit of %d loops", NV_MAX_LOOPS);
    return run_loop(&(repetition){scope, entry, nv_json_get(entry, "if"), visit, self}, nv_json_first(loops),
                    error);
}
