#include "shared_preparation.hpp"

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/range.hpp"
#include "lockstep/base/wording.hpp"
#include "parallel_for.hpp"

namespace lockstep {

// Rounds must end at the same rows for all members, so their threads have no say in the size.
void SharedPreparation::add(size_t bytes, Work work, Review review) {
  constexpr size_t overhead_of_a_row = 256;
  const size_t round_bytes = (size_t{2} << 20) * std::min(members(), 4);
  if (has_stopped_) return;
  waiting_.push_back({std::move(work), std::move(review)});
  waiting_bytes_ += bytes + overhead_of_a_row;
  if (waiting_bytes_ >= round_bytes) run_round();
}

void SharedPreparation::finish() {
  if (!waiting_.empty()) run_round();
  if (failure_) std::rethrow_exception(failure_);
}

void SharedPreparation::run_round() {
  tokenize_own_share();
  if (members() > 1) exchange_shares();
  try {
    keep_in_order();
  } catch (const InputError&) {
    failure_ = std::current_exception();
    has_stopped_ = true;
  }
  waiting_.clear();
  waiting_bytes_ = 0;
  ++rounds_;
  show_progress();
}

void SharedPreparation::tokenize_own_share() {
  const auto tokenize = [&](int64_t turn) {
    WaitingRow& row = waiting_[own_index() + (turn * members())];
    try {
      row.result = row.work();
    } catch (const InputError&) {
      row.result.reset();  // Every member will try it, and so get the same error.
    }
  };
  for_each_in_parallel(ceil_div(std::ssize(waiting_) - own_index(), members()), tokenize, 1,
                       parts_.threads);
}

void SharedPreparation::exchange_shares() {
  const std::string heading = fmt::format("round {} of {} rows\n", rounds_, waiting_.size());
  Packer own{heading};
  for (size_t i = own_index(); i < waiting_.size(); i += members()) {
    const std::optional<TokenizedRow>& result = waiting_[i].result;
    own.number(result ? 1 : 0);
    if (!result) continue;
    own.number(std::ssize(result->examples));
    for (const Example& example : result->examples) own.example(example);
    own.text(result->remarks);
  }
  const std::vector<std::string> shares = parts_.crew->exchange(own.bytes);
  for (int member = 0; member < members(); ++member) {
    if (member == own_index() || !shares[member].starts_with(heading)) continue;
    Unpacker share(std::string_view(shares[member]).substr(heading.size()));
    for (size_t i = member; i < waiting_.size(); i += members()) {
      if (share.number() == 0) continue;
      TokenizedRow& result = waiting_[i].result.emplace();
      result.examples.resize(share.number());
      for (Example& example : result.examples) example = share.example();
      result.remarks = share.text();
    }
  }
}

void SharedPreparation::keep_in_order() {
  for (WaitingRow& row : waiting_) {
    if (has_stopped_) return;
    TokenizedRow result = row.result ? std::move(*row.result) : row.work();
    if (row.review) row.review(result);
    examples_ += std::ssize(result.examples);
    if (parts_.writer == nullptr) continue;
    for (const Example& example : result.examples) parts_.writer->add(example);
  }
}

void SharedPreparation::show_progress() {
  constexpr double seconds_between_lines = 30;
  heartbeat();
  Log& shown = parts_.progress_log;
  const double now = clock_.seconds();
  const std::string text = fmt::format("tokenizing {}: {}, {} so far", parts_.name,
                                       counted(examples_, "example"), format_duration(now));
  if (shown.is_terminal()) {
    if (now >= 1) shown.status(text);
  } else if (now - last_line_ >= seconds_between_lines) {
    last_line_ = now;
    shown.line(text);
  }
}

}  // namespace lockstep
