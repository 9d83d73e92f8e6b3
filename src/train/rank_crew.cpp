#include "rank_crew.hpp"

#include <exception>

namespace lockstep {
namespace {

class RankCrew final : public Crew {
 public:
  explicit RankCrew(const Communicator& ranks) : ranks_(ranks) {}

  int index() const override { return ranks_.rank(); }
  int size() const override { return ranks_.size(); }

  // A last byte tells a rank that brings nothing from one that is done.
  std::vector<std::string> exchange(std::string_view bytes) override {
    std::vector<std::string> all = meet(std::string(bytes) + '.', nullptr);
    for (std::string& brought : all) {
      if (!brought.empty()) brought.pop_back();
    }
    return all;
  }

  void leave(const std::exception_ptr& failure) {
    for (bool anyone_works = true; anyone_works;) {
      anyone_works = false;
      for (const std::string& brought : meet("", failure)) anyone_works |= !brought.empty();
    }
  }

 private:
  std::vector<std::string> meet(const std::string& bytes, const std::exception_ptr& failure) {
    if (ending_) std::rethrow_exception(ending_);
    try {
      ranks_.agree([&] {
        if (failure) std::rethrow_exception(failure);
      });
      return ranks_.all_gather(bytes);
    } catch (...) {
      ending_ = std::current_exception();
      throw;
    }
  }

  const Communicator& ranks_;
  std::exception_ptr ending_;  // What a meeting threw. There can be no other after it.
};

}  // namespace

void agree_as_crew(const Communicator& ranks, const std::function<void(Crew&)>& work) {
  RankCrew crew(ranks);
  std::exception_ptr failure;
  try {
    work(crew);
  } catch (...) {
    failure = std::current_exception();
  }
  crew.leave(failure);
}

}  // namespace lockstep
