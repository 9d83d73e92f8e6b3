// What a pickle holds. Values refer to one another by number, so no depth of nesting costs stack.
#pragma once

#include <deque>

#include "lockstep/data/pickle.hpp"

namespace lockstep {

// The names of Python's pickletools.
enum class PickleOp : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  drop = '0',
  pop_mark = '1',
  dup = '2',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  decimal_int = 'I',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  obj = 'o',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  long4 = 0x8B,
  short_binunicode = 0x8C,
  binunicode8 = 0x8D,
  binbytes8 = 0x8E,
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  newobj_ex = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96,
};

// How many bytes give the length of the text or bytes that follow this opcode.
constexpr size_t length_width(PickleOp op) {
  using enum PickleOp;
  if (op == binunicode || op == binstring || op == binbytes || op == long4) return 4;
  return op == binunicode8 || op == binbytes8 || op == bytearray8 ? 8 : 1;
}

struct PickleNode {
  std::vector<PickleItem> items;  // In a dictionary, keys and values by turns.
  PickleItem maker;
  PickleItem arguments;
  PickleItem state;
};

// An item's place is: of a boolean, its value; of a number, an index of `numbers`; of text and
// bytes, where the opcode is in `bytes`; of a name, an index of `names`; otherwise one of `nodes`.
struct PickleGraph {
  std::string_view bytes;
  std::string origin;
  std::vector<uint64_t> numbers;
  std::vector<std::pair<std::string_view, std::string_view>> names;
  std::deque<PickleNode> nodes;
  std::vector<PickleItem> references;
  PickleItem root;
  uint64_t end = 0;
};

// Fills a graph whose bytes and origin are set.
void read_pickle(PickleGraph& graph, uint64_t start);

}  // namespace lockstep
