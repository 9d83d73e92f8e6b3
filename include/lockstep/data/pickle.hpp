// Python's pickles, protocols 2 to 5, as plain data. Where Python would import a name or call it,
// this only notes the name and the arguments, so nothing that a file holds is ever run.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

enum class PickleKind : uint8_t {
  none,
  boolean,
  integer,
  real,
  text,
  bytes,     // Also an integer of more than 64 bits.
  name,      // Of a class or a function.
  sequence,  // A tuple, a list or a set.
  dictionary,
  object,     // What calling a name would give.
  reference,  // To something outside the pickle: a "persistent id".
};

// Eight bytes, since a corpus is tens of millions of these.
struct PickleItem {
  PickleKind kind : 8 = PickleKind::none;
  uint64_t place : 56 = 0;
};

struct PickleGraph;

// Valid while its Pickle is. Asking for what the value is not throws an InputError. Values may hold
// themselves, so do not walk them to any depth that the file chooses.
class PickleValue {
 public:
  PickleValue(const PickleGraph& graph, PickleItem item) : graph_(&graph), item_(item) {}

  PickleKind kind() const { return item_.kind; }
  bool is(PickleKind wanted) const { return item_.kind == wanted; }
  bool is_text(std::string_view wanted) const { return is(PickleKind::text) && text() == wanted; }

  int64_t integer() const;  // Also of a boolean.
  double real() const;
  std::string_view text() const;  // Not checked to be UTF-8.
  std::string_view bytes() const;

  // Of a sequence.
  int64_t size() const;
  PickleValue operator[](int64_t index) const;

  // Of a dictionary, or else an object's own items (an OrderedDict's) or else its attributes.
  std::vector<std::pair<PickleValue, PickleValue>> entries() const;
  // Nothing also if this is a value of another kind.
  std::optional<PickleValue> find(std::string_view key) const;
  PickleValue at(std::string_view key) const;

  // "module.name" of a name, or of what an object is made by; otherwise empty.
  std::string name() const;
  PickleValue arguments() const;  // Of an object; of a reference, its id.

  // "FILE: expected `wanted`, and found a list".
  [[noreturn]] void refuse(std::string_view wanted) const;

 private:
  const std::vector<PickleItem>* keys_and_values() const;

  const PickleGraph* graph_;
  PickleItem item_;
};

class Pickle {
 public:
  // Reads the pickle that begins at `start`. Its texts stay in `bytes`, which has to outlive it.
  Pickle(std::string_view bytes, uint64_t start, std::string origin);

  PickleValue root() const;
  uint64_t end() const;  // Just past its last byte.
  std::vector<PickleValue> references() const;

 private:
  std::shared_ptr<const PickleGraph> graph_;
};

}  // namespace lockstep
