#include "lockstep/tasks/token_cache.hpp"

#include <algorithm>

#include "cache_folder.hpp"
#include "cache_identity.hpp"
#include "kept_messages.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/fault_point.hpp"
#include "lockstep/base/hash.hpp"
#include "lockstep/base/paths.hpp"
#include "shared_preparation.hpp"

namespace lockstep {
namespace {

// What a member says of itself, unless it names its draft.
constexpr std::string_view has_entry = "has it";
constexpr std::string_view has_no_draft = "lacks it";

// One split's way into the cache and out of it. Of the members that see the same folder, the first
// writes the entry and the others open it. Whoever is left without it writes one for itself.
class CacheVisit {
 public:
  using Prepare = std::function<SplitSummary(Preparation&)>;

  CacheVisit(const CacheKey& key, const TokenizingContext& context, const Prepare& prepare)
      : key_(key),
        context_(context),
        prepare_(prepare),
        identity_(context.options.folder.empty() ? "" : cache_identity(key, context)),
        names_(identity_.empty() ? std::vector<std::string>() : names_in_messages(key)),
        place_(context.options.folder, identity_),
        crew_(context.options.crew) {}

  CachedExamples run() {
    if (!identity_.empty() && !context_.options.overwrite) open_earlier();
    if (publish_together()) {
      const std::vector<std::string> states = meet(entry_ ? has_entry : has_no_draft);
      if (!all_have_it(states)) tokenize_for_this_run();
    }
    entry_->notes().messages.repeat(names_, context_.log);
    return entry_;
  }

 private:
  const std::string& name() const { return key_.files.at(0); }

  void open_earlier() {
    std::string fault;
    entry_ = place_.open(fault);
    if (entry_) context_.log.info("{}: its tokens are in {}", name(), place_.path().string());
    if (!fault.empty()) context_.log.warn("{}; {} is tokenized again", fault, name());
  }

  // Every member's state. If they differ in their data, each goes on alone and sees only its own.
  std::vector<std::string> meet(std::string_view state) {
    if (crew_ == nullptr || crew_->size() == 1) return {std::string(state)};
    const std::string heading = fmt::format("key {:016x}\n", hash_bytes(identity_));
    std::vector<std::string> states = crew_->exchange(heading + std::string(state));
    bool are_alike = !identity_.empty();
    for (std::string& other : states) {
      are_alike = are_alike && other.starts_with(heading);
      other.erase(0, heading.size());
    }
    if (are_alike) return states;
    crew_ = nullptr;
    return {std::string(state)};
  }

  static bool all_have_it(const std::vector<std::string>& states) {
    return std::count(states.begin(), states.end(), has_entry) == std::ssize(states);
  }

  // The first member whose draft is in the folder that this one sees.
  std::optional<size_t> find_writer(const std::vector<std::string>& states) const {
    for (size_t member = 0; member < states.size(); ++member) {
      if (states[member] == has_entry || states[member] == has_no_draft) continue;
      if (is_there(place_.path().parent_path() / states[member])) return member;
    }
    return std::nullopt;
  }

  // Returns false if all had the entry already.
  bool publish_together() {
    std::optional<EntryDraft> draft;
    if (!entry_ && !identity_.empty()) try_the_folder([&] { draft.emplace(place_); });
    const std::string state =
        draft ? draft->name() : std::string(entry_ ? has_entry : has_no_draft);
    const std::vector<std::string> states = meet(state);
    if (all_have_it(states)) return false;
    const std::optional<size_t> writer = entry_ ? std::nullopt : find_writer(states);
    if (!writer || states[*writer] != state) draft.reset();

    bool has_published = false;
    if (!writer) {
      tokenize_for_this_run();
    } else {
      tokenize(draft ? &draft->spool() : nullptr);
      if (draft) has_published = publish(*draft);
    }
    const std::vector<std::string> outcomes = meet(has_published ? has_entry : has_no_draft);
    if (writer && *writer < outcomes.size() && outcomes[*writer] == has_entry) {
      std::string fault;
      entry_ = place_.open(fault);
    }
    return true;
  }

  bool publish(EntryDraft& draft) {
    fault_point("token-cache");
    if (cache_identity(key_, context_) != identity_) {
      throw InputError("{}: the file changed while it was read", name());
    }
    return try_the_folder([&] { draft.publish(context_.options.overwrite); });
  }

  bool try_the_folder(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      context_.log.warn(
          "the tokens of {} are not kept for later runs ({}); --cache_dir or HF_DATASETS_CACHE "
          "names another folder",
          name(), error.what());
      return false;
    }
  }

  // A member that has the entry only helps the others.
  void tokenize_for_this_run() {
    Spool spool;
    tokenize(entry_ ? nullptr : &spool);
    if (entry_) return;
    entry_ = std::make_shared<const CacheEntry>(spool);
    if (spool.trouble().empty()) return;
    context_.log.warn("the tokens of {} are held in memory ({}); TMPDIR names another folder",
                      name(), spool.trouble());
  }

  void tokenize(Spool* out) {
    std::optional<EntryWriter> writer;
    if (out != nullptr) writer.emplace(*out);
    MessageKeeper keeper;
    SharedPreparation rows({crew_, writer ? &*writer : nullptr, context_.options.threads,
                            keeper.log(), context_.log, name()});
    SplitSummary summary;
    try {
      summary = prepare_(rows);
    } catch (const Error&) {
      keeper.messages({}).repeat({}, context_.log);
      throw;
    }
    if (!rows.is_finished()) throw std::logic_error("a task has not called Preparation::finish");
    if (writer) writer->finish({identity_, summary, keeper.messages(names_)});
  }

  const CacheKey& key_;
  const TokenizingContext& context_;
  const Prepare& prepare_;
  std::string identity_;  // Empty if nothing can be kept.
  std::vector<std::string> names_;
  EntryPlace place_;
  Crew* crew_;
  CachedExamples entry_;
};

}  // namespace

CachedExamples tokenize_once(const CacheKey& key, const TokenizingContext& context,
                             const std::function<SplitSummary(Preparation&)>& prepare) {
  return CacheVisit(key, context, prepare).run();
}

}  // namespace lockstep
