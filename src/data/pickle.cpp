#include "lockstep/data/pickle.hpp"

#include <array>

#include "byte_reader.hpp"
#include "pickle_graph.hpp"

namespace lockstep {
namespace {

// In the order of PickleKind.
constexpr auto pickle_kind_names = std::to_array<std::string_view>(
    {"None", "a boolean", "an integer", "a number", "a string", "bytes", "the name ", "a list",
     "a dictionary", "an object of ", "a storage"});

std::string_view sized_at(const PickleGraph& graph, uint64_t place) {
  ByteReader in(graph.bytes, graph.origin, place);
  return in.take(in.number(length_width(static_cast<PickleOp>(in.number(1)))));
}

}  // namespace

int64_t PickleValue::integer() const {
  if (is(PickleKind::boolean)) return item_.place;
  if (!is(PickleKind::integer)) refuse("an integer");
  return static_cast<int64_t>(graph_->numbers[item_.place]);
}

double PickleValue::real() const {
  if (!is(PickleKind::real)) refuse("a number");
  return std::bit_cast<double>(graph_->numbers[item_.place]);
}

std::string_view PickleValue::text() const {
  if (!is(PickleKind::text)) refuse("a string");
  return sized_at(*graph_, item_.place);
}

std::string_view PickleValue::bytes() const {
  if (!is(PickleKind::bytes)) refuse("bytes");
  return sized_at(*graph_, item_.place);
}

int64_t PickleValue::size() const {
  if (!is(PickleKind::sequence)) refuse("a list");
  return std::ssize(graph_->nodes[item_.place].items);
}

PickleValue PickleValue::operator[](int64_t index) const {
  if (index >= size()) {
    throw InputError("{}: expected a list of at least {}, and found one of {}", graph_->origin,
                     index + 1, size());
  }
  return {*graph_, graph_->nodes[item_.place].items[index]};
}

const std::vector<PickleItem>* PickleValue::keys_and_values() const {
  if (!is(PickleKind::dictionary) && !is(PickleKind::object)) return nullptr;
  const PickleNode& node = graph_->nodes[item_.place];
  const bool has_attributes = node.items.empty() && node.state.kind == PickleKind::dictionary;
  return has_attributes ? &graph_->nodes[node.state.place].items : &node.items;
}

std::vector<std::pair<PickleValue, PickleValue>> PickleValue::entries() const {
  const std::vector<PickleItem>* const items = keys_and_values();
  if (items == nullptr) refuse("a dictionary");
  std::vector<std::pair<PickleValue, PickleValue>> pairs;
  for (size_t i = 0; i + 1 < items->size(); i += 2) {
    pairs.emplace_back(PickleValue(*graph_, (*items)[i]), PickleValue(*graph_, (*items)[i + 1]));
  }
  // Python 2 gives an OrderedDict its items as an argument.
  if (pairs.empty() && name() == "collections.OrderedDict" && arguments().size() == 1) {
    const PickleValue listed = arguments()[0];
    for (int64_t i = 0; i < listed.size(); ++i) pairs.emplace_back(listed[i][0], listed[i][1]);
  }
  return pairs;
}

std::optional<PickleValue> PickleValue::find(std::string_view key) const {
  const std::vector<PickleItem>* const items = keys_and_values();
  for (size_t i = 0; items != nullptr && i + 1 < items->size(); i += 2) {
    if (PickleValue(*graph_, (*items)[i]).is_text(key)) return {{*graph_, (*items)[i + 1]}};
  }
  return std::nullopt;
}

PickleValue PickleValue::at(std::string_view key) const {
  const std::optional<PickleValue> value = find(key);
  if (!value) refuse(fmt::format("something with \"{}\"", key));
  return *value;
}

std::string PickleValue::name() const {
  const PickleItem named = is(PickleKind::object) ? graph_->nodes[item_.place].maker : item_;
  if (named.kind != PickleKind::name) return "";
  const auto& [module, name] = graph_->names[named.place];
  return fmt::format("{}.{}", module, name);
}

PickleValue PickleValue::arguments() const {
  if (!is(PickleKind::object) && !is(PickleKind::reference)) refuse("an object");
  return {*graph_, graph_->nodes[item_.place].arguments};
}

void PickleValue::refuse(std::string_view wanted) const {
  const std::string maker = name();
  const bool is_tensor = maker.starts_with("torch._utils._rebuild_tensor");
  throw InputError("{}: expected {}, and found {}{}", graph_->origin, wanted,
                   is_tensor ? "a tensor" : pickle_kind_names.at(static_cast<size_t>(kind())),
                   is_tensor ? "" : maker);
}

Pickle::Pickle(std::string_view bytes, uint64_t start, std::string origin) {
  auto graph = std::make_shared<PickleGraph>(PickleGraph{bytes, std::move(origin)});
  read_pickle(*graph, start);
  graph_ = std::move(graph);
}

PickleValue Pickle::root() const { return {*graph_, graph_->root}; }

uint64_t Pickle::end() const { return graph_->end; }

std::vector<PickleValue> Pickle::references() const {
  std::vector<PickleValue> values;
  values.reserve(graph_->references.size());
  for (const PickleItem item : graph_->references) values.emplace_back(*graph_, item);
  return values;
}

}  // namespace lockstep
