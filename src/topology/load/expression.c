/* Evaluates the expressions of topology files as it parses them, by recursive descent. */
#include "topology/load/expression.h"

#include "base/limits.h"
#include "base/text/suggest.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MAX_INTERPOLATED = 200,
};

typedef struct {
    const nv_environment *environment;
    const char *text;
    const char *at;
    uint32_t nesting;
    bool skipping; /* in a branch that is not taken, where nothing is looked up or refused but syntax */
    nv_error *error;
} parser;

typedef enum {
    OR,
    AND,
    EQUAL,
    UNEQUAL,
    AT_MOST,
    AT_LEAST,
    BELOW,
    ABOVE,
    PLUS,
    MINUS,
    TIMES,
    WHOLE_DIVIDE,
    DIVIDE,
    MODULO,
    OPERATOR_COUNT,
} operation;

static const struct {
    char sign[3];
    int binding;
} operators[OPERATOR_COUNT] = {
    {"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<=", 4}, {">=", 4}, {"<", 4},
    {">", 4},  {"+", 5},  {"-", 5},  {"*", 6},  {"//", 6}, {"/", 6},  {"%", 6},
};

nv_value nv_value_of(const nv_json *json)
{
    double number = 0;
    const char *end = NULL;
    if (json->type == NV_JSON_STRING && nv_scan_number(json->text, &number, &end) && !*end &&
        isfinite(number))
        return (nv_value){.number = number};
    if (json->type == NV_JSON_STRING)
        return (nv_value){.text = json->text, .length = strlen(json->text)};
    return json->type == NV_JSON_ARRAY ? (nv_value){.list = json} : (nv_value){.number = json->number};
}

void nv_value_add(nv_text *text, const nv_value *value)
{
    if (value->list) {
        nv_json_add_value(text, value->list);
    } else if (value->text) {
        nv_text_add_bytes(text, value->text, value->length);
    } else if (value->number >= 0 && value->number < 1e9 && value->number == floor(value->number)) {
        char digits[10]; /* by hand, since a large machine has millions of names */
        size_t first = sizeof digits;
        for (uint32_t rest = (uint32_t)value->number; rest > 0 || first == sizeof digits; rest /= 10)
            digits[--first] = (char)('0' + rest % 10);
        nv_text_add_bytes(text, digits + first, sizeof digits - first);
    } else {
        nv_text_add(text, "%s", nv_show_number(value->number).text);
    }
}

static bool refuse(const parser *parse, const char *cause)
{
    return nv_fail(parse->error, NV_BAD_INPUT, "in '%.80s': %s", parse->text, cause);
}

static bool refuse_syntax(const parser *parse, const char *expected)
{
    if (*parse->at == '\0')
        return nv_fail(parse->error, NV_BAD_INPUT, "in '%.80s': expected %s at the end", parse->text,
                       expected);
    return nv_fail(parse->error, NV_BAD_INPUT, "in '%.80s': expected %s before '%.20s'", parse->text,
                   expected, parse->at);
}

static char peek(parser *parse)
{
    while (*parse->at == ' ')
        parse->at++;
    return *parse->at;
}

static bool take(parser *parse, char sign)
{
    if (peek(parse) != sign)
        return false;
    parse->at++;
    return true;
}

static bool expect(parser *parse, char sign)
{
    return take(parse, sign) || refuse_syntax(parse, (char[]){'\'', sign, '\'', '\0'});
}

static bool need_number(const parser *parse, const nv_value *value)
{
    return parse->skipping || (!value->list && !value->text) ||
           refuse(parse, value->list ? "a list stands where a number should; pick an element with [ ]"
                                     : "a name in quotes stands where a number should");
}

static bool parse_choice(parser *parse, nv_value *value);

static bool parse_call(parser *parse, const char *name, size_t length, nv_value *value)
{
    static const char *const functions[] = {"min", "max", "ceil", "floor", NULL};
    char word[16] = "";
    memcpy(word, name, NV_MIN(length, sizeof word - 1));
    uint32_t function = 0;
    if (!nv_parse_choice(word, "function", functions, &function, parse->error) ||
        !parse_choice(parse, value) || !need_number(parse, value))
        return false;
    while (function < 2 && take(parse, ',')) {
        nv_value next = {0};
        if (!parse_choice(parse, &next) || !need_number(parse, &next))
            return false;
        value->number = function == 0 ? fmin(value->number, next.number) : fmax(value->number, next.number);
    }
    if (function >= 2)
        value->number = function == 2 ? ceil(value->number) : floor(value->number);
    return expect(parse, ')');
}

static bool parse_word(parser *parse, nv_value *value)
{
    const char *name = parse->at;
    while (isalnum((unsigned char)*parse->at) || *parse->at == '_')
        parse->at++;
    size_t length = (size_t)(parse->at - name);
    if (take(parse, '('))
        return parse_call(parse, name, length, value);
    value->number = length == 4 && memcmp(name, "true", 4) == 0;
    if (parse->skipping || value->number > 0 || (length == 5 && memcmp(name, "false", 5) == 0))
        return true;
    return parse->environment->look_up(parse->environment->self, name, length, value, parse->error);
}

static bool parse_atom(parser *parse, nv_value *value)
{
    *value = (nv_value){0};
    if (take(parse, '('))
        return parse_choice(parse, value) && expect(parse, ')');
    if (take(parse, '\'')) {
        *value = (nv_value){.text = parse->at, .length = strcspn(parse->at, "'")};
        parse->at += value->length;
        return expect(parse, '\'');
    }
    if (isalpha((unsigned char)*parse->at) || *parse->at == '_')
        return parse_word(parse, value);
    if (!nv_scan_number(parse->at, &value->number, &parse->at))
        return refuse_syntax(parse, "a number or a variable");
    return isfinite(value->number) || refuse(parse, "a number is too large");
}

static bool pick_element(const parser *parse, const nv_value *index, nv_value *value)
{
    if (!value->list)
        return refuse(parse, "[ ] follows something that is not a list");
    if (index->number < 0 || index->number >= value->list->count || index->number != floor(index->number))
        return nv_fail(parse->error, NV_BAD_INPUT, "in '%.80s': there is no element %g in a list of %u",
                       parse->text, index->number, value->list->count);
    *value = nv_value_of(&value->list->items[(uint32_t)index->number]);
    return true;
}

static bool parse_operand(parser *parse, nv_value *value)
{
    bool inverted = take(parse, '!');
    bool negated = take(parse, '-');
    if (!parse_atom(parse, value))
        return false;
    while (take(parse, '[')) {
        nv_value index = {0};
        if (!parse_choice(parse, &index) || !need_number(parse, &index) || !expect(parse, ']') ||
            (!parse->skipping && !pick_element(parse, &index, value)))
            return false;
    }
    if (negated)
        value->number = -value->number;
    if (inverted)
        value->number = value->number == 0;
    return !(negated || inverted) || need_number(parse, value);
}

static double calculate(operation sign, double a, double b)
{
    switch (sign) {
    case OR:
        return a != 0 || b != 0;
    case AND:
        return a != 0 && b != 0;
    case EQUAL:
        return a == b;
    case UNEQUAL:
        return a != b;
    case AT_MOST:
        return a <= b;
    case AT_LEAST:
        return a >= b;
    case BELOW:
        return a < b;
    case ABOVE:
        return a > b;
    case PLUS:
        return a + b;
    case MINUS:
        return a - b;
    case TIMES:
        return a * b;
    case WHOLE_DIVIDE:
        return floor(a / b);
    case DIVIDE:
        return a / b;
    default:
        return a - b * floor(a / b);
    }
}

static bool apply(const parser *parse, operation sign, nv_value *left, const nv_value *right)
{
    if (parse->skipping)
        return true;
    if (left->text && right->text && (sign == EQUAL || sign == UNEQUAL)) {
        bool same = left->length == right->length && memcmp(left->text, right->text, left->length) == 0;
        *left = (nv_value){.number = same == (sign == EQUAL)};
        return true;
    }
    if (!need_number(parse, left) || !need_number(parse, right))
        return false;
    if (sign >= WHOLE_DIVIDE && right->number == 0)
        return refuse(parse, "a division by zero");
    left->number = calculate(sign, left->number, right->number);
    return isfinite(left->number) || refuse(parse, "the result is too large");
}

static operation next_operator(parser *parse)
{
    char first = peek(parse);
    operation sign = 0;
    while (sign < OPERATOR_COUNT && (operators[sign].sign[0] != first ||
                                     (operators[sign].sign[1] && operators[sign].sign[1] != parse->at[1])))
        sign++;
    return sign;
}

static bool parse_binary(parser *parse, int least_binding, nv_value *value)
{
    if (!parse_operand(parse, value))
        return false;
    for (;;) {
        operation sign = next_operator(parse);
        if (sign == OPERATOR_COUNT || operators[sign].binding < least_binding)
            return true;
        parse->at += strlen(operators[sign].sign);
        bool was_skipping = parse->skipping;
        parse->skipping |= (sign == OR && value->number != 0) || (sign == AND && value->number == 0);
        nv_value right = {0};
        bool parsed = parse_binary(parse, operators[sign].binding + 1, &right);
        if (parse->skipping)
            right = (nv_value){0};
        parse->skipping = was_skipping;
        if (!parsed || !apply(parse, sign, value, &right))
            return false;
    }
}

static bool parse_branch(parser *parse, bool taken, nv_value *value)
{
    bool was_skipping = parse->skipping;
    nv_value unused = {0};
    parse->skipping |= !taken;
    bool parsed = parse_choice(parse, taken ? value : &unused);
    parse->skipping = was_skipping;
    return parsed;
}

static bool parse_choice(parser *parse, nv_value *value)
{
    if (++parse->nesting > NV_MAX_EXPRESSION_DEPTH)
        return refuse(parse,
                      "the expression is nested more than " NV_QUOTED(NV_MAX_EXPRESSION_DEPTH) " deep");
    if (!parse_binary(parse, 1, value))
        return false;
    if (take(parse, '?')) {
        bool condition = value->number != 0;
        if (!need_number(parse, value) || !parse_branch(parse, condition, value) || !expect(parse, ':') ||
            !parse_branch(parse, !condition, value))
            return false;
    }
    parse->nesting--;
    return true;
}

bool nv_evaluate(const nv_environment *environment, const char *expression, nv_value *value, nv_error *error)
{
    parser parse = {.environment = environment, .text = expression, .at = expression, .error = error};
    *environment->work += strlen(expression);
    bool braced = take(&parse, '{'); /* "{n}" is accepted for "n", since names need the braces */
    return parse_choice(&parse, value) && (!braced || expect(&parse, '}')) &&
           (peek(&parse) == '\0' || refuse_syntax(&parse, "an operator"));
}

bool nv_interpolate(const nv_environment *environment, const char *pattern, nv_text *text, nv_error *error)
{
    parser parse = {.environment = environment, .text = pattern, .at = pattern, .error = error};
    *environment->work += strlen(pattern);
    for (size_t start = text->length;;) {
        size_t plain = strcspn(parse.at, "{");
        nv_text_add_bytes(text, parse.at, plain);
        parse.at += plain;
        if (text->length - start > MAX_INTERPOLATED)
            return refuse(&parse, "the text is longer than the limit of 200 characters");
        if (!take(&parse, '{'))
            return true;
        nv_value value = {0};
        if (!parse_choice(&parse, &value) || !expect(&parse, '}') ||
            (value.list && !need_number(&parse, &value)))
            return false;
        nv_value_add(text, &value);
    }
}
