#include "operators.hpp"

#include <algorithm>
#include <cmath>

#include "formatting.hpp"
#include "limits.hpp"
#include "printing.hpp"

namespace lockstep::jinja {
namespace {

[[noreturn]] void fail_on_types(std::string_view sign, const Value& left, const Value& right) {
  throw InputError("\"{}\" cannot take {} and {}", sign, left.defined().type_name(),
                   right.defined().type_name());
}

template <class T>
bool both(const Value& left, const Value& right) {
  return left.as<T>() != nullptr && right.as<T>() != nullptr;
}

bool both_lists_or_tuples(const Value& left, const Value& right) {
  return both<Sequence>(left, right) && left.as<Sequence>()->kind <= Sequence::tuple &&
         left.as<Sequence>()->kind == right.as<Sequence>()->kind;
}

int64_t on_integers(std::string_view sign, int64_t left, int64_t right) {
  int64_t result = 1;
  bool overflows = false;
  if (sign == "+") {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (sign == "-") {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (sign == "*") {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else if (sign == "**") {
    // Past 64 factors, only 0, 1 and -1 are left, and for them the count's parity is enough.
    for (int64_t i = std::min(right, 64 + (right % 2)); i > 0 && !overflows; --i) {
      overflows = __builtin_mul_overflow(result, left, &result);
    }
  } else if (right == -1) {
    return sign == "%" ? 0 : on_integers("-", 0, left);
  } else {
    const bool rounds_up = left % right != 0 && (left < 0) != (right < 0);
    if (sign == "%") return (left % right) + (rounds_up ? right : 0);
    return (left / right) - (rounds_up ? 1 : 0);
  }
  if (overflows) throw InputError("{} {} {} does not fit in 64 bits", left, sign, right);
  return result;
}

double on_floats(std::string_view sign, double left, double right) {
  if (sign == "+") return left + right;
  if (sign == "-") return left - right;
  if (sign == "*") return left * right;
  if (sign == "/") return left / right;
  if (sign == "**") return std::pow(left, right);
  double rest = std::fmod(left, right);
  if (rest != 0 && (rest < 0) != (right < 0)) rest += right;
  return sign == "%" ? std::copysign(rest, right) : std::round((left - rest) / right);
}

Value on_numbers(std::string_view sign, const Value& left, const Value& right) {
  if ((sign[0] == '/' || sign == "%") && !right.truth()) throw InputError("division by zero");
  if (left.is_float() || right.is_float() || sign == "/" || (sign == "**" && right.index() < 0)) {
    return on_floats(sign, *left.number(), *right.number());
  }
  return on_integers(sign, left.index(), right.index());
}

Value add(const Value& left, const Value& right) {
  if (both<String>(left, right)) {
    if (!left.as<String>()->markup && !right.as<String>()->markup)
      return left.text() + right.text();
    return String{html_escaped(left) + html_escaped(right), true};
  }
  if (!both_lists_or_tuples(left, right)) fail_on_types("+", left, right);
  Sequence sum = *left.as<Sequence>();
  const Values& more = right.as<Sequence>()->items;
  sum.items.insert(sum.items.end(), more.begin(), more.end());
  return sum;
}

Value repeat(const Value& what, const Value& times) {
  const auto* string = what.as<String>();
  if (!times.integer() || (string == nullptr && !both_lists_or_tuples(what, what))) {
    fail_on_types("*", what, times);
  }
  const int64_t count = what.truth() ? std::clamp<int64_t>(times.index(), 0, largest_value + 1) : 0;
  check_size(count * (what.weight() - Value::item_weight));
  if (string != nullptr) {
    String result{"", string->markup};
    for (int64_t i = 0; i < count; ++i) result.text += string->text;
    return result;
  }
  const Values& items = what.as<Sequence>()->items;
  Sequence result{{}, what.as<Sequence>()->kind};
  for (int64_t i = 0; i < count; ++i) {
    result.items.insert(result.items.end(), items.begin(), items.end());
  }
  return result;
}

}  // namespace

bool equal(const Value& left, const Value& right) {
  Work::count(1 +
              (left.as<String>() != nullptr ? std::min(left.weight(), right.weight()) / 256 : 0));
  if (both<String>(left, right)) return left.text() == right.text();
  if (left.integer() && right.integer()) return left.index() == right.index();
  if (left.number() && right.number()) return *left.number() == *right.number();
  if (both<Sequence>(left, right)) {
    return left.as<Sequence>()->kind == right.as<Sequence>()->kind &&
           std::ranges::equal(left.as<Sequence>()->items, right.as<Sequence>()->items, equal);
  }
  if (both<Dict>(left, right)) {
    return left.length() == right.length() &&
           std::ranges::all_of(left.as<Dict>()->entries, [&](const auto& entry) {
             const Value* other = right.as<Dict>()->find(entry.first);
             return other != nullptr && equal(entry.second, *other);
           });
  }
  if (left.names() != nullptr) return left.names() == right.names();
  return (left.is_none() && right.is_none()) || both<Undefined>(left, right);
}

bool less(const Value& left, const Value& right) {
  if (both<String>(left, right)) return left.text() < right.text();
  if (left.integer() && right.integer()) return left.index() < right.index();
  if (left.number() && right.number()) return *left.number() < *right.number();
  if (!both_lists_or_tuples(left, right)) fail_on_types("<", left, right);
  const Values& ours = left.as<Sequence>()->items;
  const Values& theirs = right.as<Sequence>()->items;
  const auto [our, their] = std::ranges::mismatch(ours, theirs, equal);
  return their != theirs.end() && (our == ours.end() || less(*our, *their));
}

bool contains(const Value& container, const Value& item) {
  if (const auto* string = container.as<String>()) {
    Work::count_search(string->text, item.text());
    return string->text.find(item.text()) != std::string::npos;
  }
  return std::ranges::any_of(container.iterate(),
                             [&](const Value& held) { return equal(held, item); });
}

bool compare(std::string_view sign, const Value& left, const Value& right) {
  if (sign == "in" || sign == "not in") return contains(right, left) == (sign == "in");
  if (sign == "==" || sign == "!=") return equal(left, right) == (sign == "==");
  const bool strictly = sign[0] == '<' ? less(left, right) : less(right, left);
  return strictly || (sign.ends_with('=') && equal(left, right));
}

Value calculate(std::string_view sign, const Value& left, const Value& right) {
  if (sign == "~") return to_text(left) + to_text(right);
  if (left.number() && right.number()) return on_numbers(sign, left, right);
  if (sign == "+") return add(left, right);
  if (sign == "*") return left.integer() ? repeat(right, left) : repeat(left, right);
  if (sign != "%" || left.as<String>() == nullptr) fail_on_types(sign, left, right);
  const auto* several = right.as<Sequence>();
  const bool is_tuple = several != nullptr && several->kind == Sequence::tuple;
  return format_with_percent(left.text(), is_tuple ? several->items : Values(1, right));
}

}  // namespace lockstep::jinja
