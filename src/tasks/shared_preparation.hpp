// Every member of a crew reads all rows and tokenizes its share of each round. They exchange the
// tokens, so they need not have a file system in common.
#pragma once

#include <exception>

#include "cache_entry.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/tasks/crew.hpp"

namespace lockstep {

class SharedPreparation final : public Preparation {
 public:
  struct Parts {
    Crew* crew;           // Null to work alone.
    EntryWriter* writer;  // Null if this member only helps.
    int64_t threads;
    Log& kept_log;
    Log& progress_log;
    std::string name;  // Of the data.
  };

  explicit SharedPreparation(Parts parts) : parts_(std::move(parts)) {}
  ~SharedPreparation() override { parts_.progress_log.status(""); }

  using Preparation::add;
  void add(size_t bytes, Work work, Review review) override;
  void stop() override { has_stopped_ = true; }
  void finish() override;
  int64_t examples() const override { return examples_; }
  Log& log() override { return parts_.kept_log; }

  bool is_finished() const { return waiting_.empty() && !failure_; }

 private:
  struct WaitingRow {
    Work work;
    Review review;
    std::optional<TokenizedRow> result;
  };

  int members() const { return parts_.crew != nullptr ? parts_.crew->size() : 1; }
  int own_index() const { return parts_.crew != nullptr ? parts_.crew->index() : 0; }
  void run_round();
  void tokenize_own_share();
  void exchange_shares();
  void keep_in_order();
  void show_progress();

  Parts parts_;
  std::vector<WaitingRow> waiting_;
  size_t waiting_bytes_ = 0;
  int64_t rounds_ = 0;
  int64_t examples_ = 0;
  bool has_stopped_ = false;
  std::exception_ptr failure_;
  Stopwatch clock_;
  double last_line_ = 0;
};

}  // namespace lockstep
