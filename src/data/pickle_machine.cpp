#include <charconv>

#include "byte_reader.hpp"
#include "pickle_graph.hpp"

namespace lockstep {
namespace {

// All else takes memory in proportion to the pickle's bytes. A shard of a million sentence pairs,
// OpenNMT's default, has about seven million.
constexpr size_t most_containers = size_t{1} << 25;
constexpr uint64_t most_pickle_bytes = uint64_t{1} << 33;
constexpr uint64_t newest_protocol = 5;

class PickleMachine {
 public:
  PickleMachine(PickleGraph& graph, uint64_t start)
      : graph_(graph), in_(graph.bytes, graph.origin, start), start_(start) {}

  void run() {
    for (;;) {
      at_ = in_.position();
      if (at_ - start_ > most_pickle_bytes) fail("it is longer than the limit of 8 GiB");
      const auto op = static_cast<PickleOp>(in_.number(1));
      if (op == PickleOp::stop) break;
      if (!push_scalar(op) && !use_memo(op) && !build_container(op)) build_object(op);
    }
    graph_.root = pop();
    graph_.end = in_.position();
  }

 private:
  using enum PickleOp;
  using Kind = PickleKind;

  bool push_scalar(PickleOp op) {
    switch (op) {
      case binunicode:
      case short_binunicode:
      case binunicode8:
      case binstring:  // Python 2's str.
      case short_binstring:
        in_.take(in_.number(length_width(op)));
        return push({Kind::text, at_});
      case binbytes:
      case short_binbytes:
      case binbytes8:
      case bytearray8:
        in_.take(in_.number(length_width(op)));
        return push({Kind::bytes, at_});
      case none:
        return push({});
      case newtrue:
      case newfalse:
        return push({Kind::boolean, op == newtrue ? 1U : 0U});
      case binint1:
      case binint2:
        return push_number(Kind::integer, in_.number(op == binint1 ? 1 : 2));
      case binint:
        return push_signed(in_.take(4));
      case long1:
      case long4:
        return push_signed(in_.take(in_.number(length_width(op))));
      case decimal_int:  // Python 2 writes it for what needs more than 32 bits.
        return push_decimal(in_.line());
      case binfloat:
        return push_number(Kind::real, __builtin_bswap64(in_.number(8)));
      default:
        return false;
    }
  }

  bool use_memo(PickleOp op) {
    if (op == binput || op == long_binput || op == memoize) {
      const uint64_t key = op == memoize ? memo_.size() : in_.number(op == binput ? 1 : 4);
      if (key > at_ - start_) fail("a value's number is out of order");
      if (key >= memo_.size()) memo_.resize(key + 1);
      memo_[key] = top();
      return true;
    }
    if (op != binget && op != long_binget) return false;
    const uint64_t key = in_.number(op == binget ? 1 : 4);
    if (key >= memo_.size()) fail("it refers to a value that it has not given");
    return push(memo_[key]);
  }

  bool build_container(PickleOp op) {
    switch (op) {
      case mark:
        marks_.push_back(stack_.size());
        return true;
      case empty_tuple:
      case empty_list:
      case empty_set:
        return push_node(Kind::sequence, {});
      case empty_dict:
        return push_node(Kind::dictionary, {});
      case tuple1:
      case tuple2:
      case tuple3:
        return push_node(Kind::sequence,
                         {pop_last(1 + static_cast<size_t>(op) - static_cast<size_t>(tuple1))});
      case tuple:
      case frozenset:
        return push_node(Kind::sequence, {pop_marked()});
      case append:
        return add_items(Kind::sequence, pop_last(1));
      case appends:
      case additems:
        return add_items(Kind::sequence, pop_marked());
      case setitem:
        return add_items(Kind::dictionary, pop_last(2));
      case setitems:
        return add_items(Kind::dictionary, pop_marked());
      default:
        return false;
    }
  }

  void build_object(PickleOp op) {
    if (op == reduce || op == newobj || op == newobj_ex) {
      const std::vector<PickleItem> call = pop_last(op == newobj_ex ? 3 : 2);
      push_node(Kind::object, {.maker = call[0], .arguments = call[1]});
    } else if (op == obj) {
      std::vector<PickleItem> call = pop_marked();
      if (call.empty()) fail("an object has no class");
      push_node(Kind::sequence, {{call.begin() + 1, call.end()}});
      push_node(Kind::object, {.maker = call[0], .arguments = pop()});
    } else if (op == build) {
      const PickleItem state = pop();
      node_on_top(Kind::object).state = state;
    } else if (op == global) {
      const std::string_view module = in_.line();
      push_name(module, in_.line());
    } else if (op == stack_global) {
      const std::vector<PickleItem> parts = pop_last(2);
      push_name(PickleValue(graph_, parts[0]).text(), PickleValue(graph_, parts[1]).text());
    } else if (op == binpersid) {
      push_node(Kind::reference, {.arguments = pop()});
      graph_.references.push_back(top());
    } else {
      keep_house(op);
    }
  }

  void keep_house(PickleOp op) {
    if (op == proto) {
      if (in_.number(1) > newest_protocol) fail("its protocol is newer than 5");
    } else if (op == frame) {
      in_.take(8);
    } else if (op == dup) {
      push(top());
    } else if (op == pop_mark || (op == drop && !marks_.empty() && available() == 0)) {
      pop_marked();
    } else if (op == drop) {
      pop();
    } else {
      fail(fmt::format("opcode 0x{:02X} is not one that torch.save writes", static_cast<int>(op)));
    }
  }

  bool push(PickleItem item) {
    stack_.push_back(item);
    return true;
  }

  bool push_number(Kind kind, uint64_t bits) {
    graph_.numbers.push_back(bits);
    return push({kind, graph_.numbers.size() - 1});
  }

  bool push_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({Kind::bytes, at_});
    uint64_t bits = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? ~uint64_t{0} : 0;
    std::memcpy(&bits, bytes.data(), bytes.size());
    return push_number(Kind::integer, bits);
  }

  bool push_decimal(std::string_view digits) {
    int64_t value = 0;
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), value);
    if (failure != std::errc() || end != digits.end()) fail("a number cannot be read");
    return push_number(Kind::integer, value);
  }

  void push_name(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > 1000) fail("a name is longer than 1,000 bytes");
    graph_.names.emplace_back(module, name);
    push({Kind::name, graph_.names.size() - 1});
  }

  bool push_node(Kind kind, PickleNode node) {
    if (graph_.nodes.size() == most_containers) {
      fail("it has more than 33,554,432 lists and objects; write smaller shards");
    }
    graph_.nodes.push_back(std::move(node));
    return push({kind, graph_.nodes.size() - 1});
  }

  bool add_items(Kind kind, const std::vector<PickleItem>& items) {
    if (kind == Kind::dictionary && items.size() % 2 != 0) fail("a key has no value");
    std::vector<PickleItem>& held = node_on_top(kind).items;
    held.insert(held.end(), items.begin(), items.end());
    return true;
  }

  // An object may be of a class that derives from list or dict.
  PickleNode& node_on_top(Kind kind) {
    const PickleItem item = top();
    if (item.kind != kind && item.kind != Kind::object) fail("it adds to what holds nothing");
    return graph_.nodes[item.place];
  }

  size_t available() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  PickleItem top() const {
    if (available() == 0) fail("a value is missing");
    return stack_.back();
  }

  PickleItem pop() {
    const PickleItem item = top();
    stack_.pop_back();
    return item;
  }

  std::vector<PickleItem> pop_last(size_t count) {
    if (count > available()) fail("a value is missing");
    std::vector<PickleItem> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<PickleItem> pop_marked() {
    if (marks_.empty()) fail("a list ends that has not begun");
    std::vector<PickleItem> items = pop_last(available());
    marks_.pop_back();
    return items;
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError("{}, byte {}: the pickle cannot be read: {}", graph_.origin, at_, cause);
  }

  PickleGraph& graph_;
  ByteReader in_;
  uint64_t start_;
  uint64_t at_ = 0;  // Of the current opcode.
  std::vector<PickleItem> stack_;
  std::vector<size_t> marks_;
  std::vector<PickleItem> memo_;
};

}  // namespace

void read_pickle(PickleGraph& graph, uint64_t start) { PickleMachine(graph, start).run(); }

}  // namespace lockstep
