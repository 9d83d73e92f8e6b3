// Those that share the tokenizing of a split. In a run they are its ranks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

class Crew {
 public:
  Crew() = default;
  virtual ~Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  virtual int index() const = 0;
  virtual int size() const = 0;
  // Waits until every member has come to an exchange or to the end of its work, and gives what each
  // has brought: nothing from one that has ended. Throws if any member's work has failed.
  virtual std::vector<std::string> exchange(std::string_view bytes) = 0;
};

}  // namespace lockstep
