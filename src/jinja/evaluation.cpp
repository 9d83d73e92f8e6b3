// The values of expressions.
#include "access.hpp"
#include "builtins.hpp"
#include "limits.hpp"
#include "operators.hpp"
#include "renderer.hpp"

namespace lockstep::jinja {
namespace {

Value look_up(const std::string& name, const Scope& innermost) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer.get()) {
    const auto found = scope->variables.find(name);
    if (found != scope->variables.end()) return found->second;
  }
  if (is_global_function(name)) return Function{name};
  if (name == "varargs" || name == "kwargs") throw InputError("\"{}\" is not supported", name);
  return Undefined{fmt::format("\"{}\" is undefined", name)};
}

Arguments arguments_of(const Expression& call, const Values& operands) {
  Arguments arguments;
  for (size_t i = 0; i < call.labels.size(); ++i) {
    const std::string& label = call.labels[i];
    const Value& value = operands[i + 1];
    if (label.empty()) {
      arguments.positional.push_back(value);
    } else if (label == "*") {
      for (Value& item : value.iterate()) arguments.positional.push_back(std::move(item));
    } else if (label == "**") {
      if (value.as<Dict>() == nullptr) value.fail_as_not("a dict");
      for (const auto& entry : value.as<Dict>()->entries) arguments.named.entries.push_back(entry);
    } else {
      arguments.named.entries.emplace_back(label, value);
    }
    check_size((std::ssize(arguments.positional) + std::ssize(arguments.named.entries)) *
               Value::item_weight);
  }
  return arguments;
}

Value dict_of(const Values& keys_and_values) {
  Dict dict;
  for (size_t i = 0; i < keys_and_values.size(); i += 2) {
    dict.set(keys_and_values[i], keys_and_values[i + 1]);
  }
  return dict;
}

Value apply_sign(const std::string& sign, const Value& value) {
  if (sign == "not") return !value.truth();
  if (!value.number()) value.fail_as_not("a number");
  return calculate("*", value, int64_t{sign == "-" ? -1 : 1});
}

// About the memory that making `value` took, apart from what it shares with its operands.
int64_t own_bytes(const Value& value, int64_t operand_weight) {
  if (value.as<String>() != nullptr) return value.weight();
  const auto* sequence = value.as<Sequence>();
  const int64_t items = sequence == nullptr ? 0 : std::ssize(sequence->items);
  return std::max(items * Value::item_weight, value.weight() - operand_weight);
}

}  // namespace

Value Renderer::evaluate(const Expression& expression, const Scope& scope) {
  const Level level(depth_, deepest_evaluation, under_way);
  line_ = expression.line;
  count_steps(0);
  const std::vector<Expression>& parts = expression.operands;
  if (expression.kind == Expression::constant) return expression.value;
  if (expression.kind == Expression::variable) return look_up(expression.name, scope);
  if (expression.kind == Expression::comparison) return evaluate_comparison(expression, scope);
  if (expression.kind == Expression::conditional) {
    return evaluate(parts[evaluate(parts[0], scope).truth() ? 1 : 2], scope);
  }
  if (expression.kind == Expression::binary &&
      (expression.name == "and" || expression.name == "or")) {
    Value left = evaluate(parts[0], scope);
    return left.truth() == (expression.name == "or") ? left : evaluate(parts[1], scope);
  }
  Values operands;
  int64_t weight = 0;
  for (const Expression& part : parts) {
    operands.push_back(evaluate(part, scope));
    weight += operands.back().weight();
  }
  line_ = expression.line;
  Value result = apply(expression, operands);
  // Looking into a list or a dict copies nothing.
  const bool looks_up =
      expression.kind == Expression::attribute || expression.kind == Expression::item;
  if (!looks_up || operands[0].as<String>() != nullptr) {
    count_steps(weight);
    count_bytes(own_bytes(result, weight));
  }
  return result;
}

Value Renderer::evaluate_comparison(const Expression& expression, const Scope& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (size_t i = 0; i < expression.labels.size(); ++i) {
    Value right = evaluate(expression.operands[i + 1], scope);
    line_ = expression.line;
    count_steps(right.weight());
    if (!compare(expression.labels[i], left, right)) return false;
    left = std::move(right);
  }
  return true;
}

Value Renderer::apply(const Expression& expression, const Values& operands) {
  const std::string& name = expression.name;
  switch (expression.kind) {
    case Expression::tuple:
      return Sequence{operands, Sequence::tuple};
    case Expression::dict:
      return dict_of(operands);
    case Expression::attribute:
      return attribute_of(operands[0], name);
    case Expression::item:
      return item_of(operands[0], operands[1]);
    case Expression::slice:
      return slice_of(operands[0], operands[1], operands[2], operands[3]);
    case Expression::call:
      return call(operands[0], arguments_of(expression, operands));
    case Expression::filter:
      return apply_filter(name, operands[0], arguments_of(expression, operands));
    case Expression::test:
      return apply_test(name, operands[0], arguments_of(expression, operands));
    case Expression::unary:
      return apply_sign(name, operands[0]);
    case Expression::binary:
      return calculate(name, operands[0], operands[1]);
    default:
      return operands;
  }
}

Value Renderer::call(const Value& callee, const Arguments& arguments) {
  const auto* function = callee.as<Function>();
  if (function == nullptr) callee.fail_as_not("a function");
  if (function->macro != nullptr) return call_macro(*function->macro, arguments);
  if (function->self) return call_method(*function->self, function->name, arguments);
  Value result = call_global_function(function->name, arguments, now_);
  if (function->name != "namespace") return result;
  // It lives until the end of the run.
  count_bytes((result.length() + 1) * 4 * Value::item_weight);
  Namespace& names = namespaces_.emplace_back();
  for (const auto& [name, value] : result.as<Dict>()->entries) names[name.text()] = value;
  return &names;
}

}  // namespace lockstep::jinja
