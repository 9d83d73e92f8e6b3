// OpenNMT's flags of `train` while they are being read, and the steps that fill them in.
#pragma once

#include "draft.hpp"
#include "lockstep/config/opennmt_options.hpp"
#include "opennmt_dialect.hpp"

namespace lockstep {

struct OpenNmtDraft {
  Draft& run;
  OpenNmtOptions options;

  const Setting* find(std::string_view name) const { return run.find(name); }
  bool is_set(std::string_view name) const {
    return find(name) != nullptr && find(name)->boolean();
  }
  // The words of a list, or none if the flag was not given.
  std::vector<Setting> each_of(std::string_view name) const;
  // OpenNMT can change some values as the steps go by. This gives the one value, and refuses a
  // change.
  std::optional<Setting> unchanging(std::string_view name, std::string_view steps_name) const;
};

// Each section's options, and its checks. Settling needs the version, and goes in this order.
void add_opennmt_model(OptionTable& table, OpenNmtDraft& draft);
void settle_opennmt_model(OpenNmtDraft& draft);

void add_opennmt_data(OptionTable& table, OpenNmtDraft& draft);
void settle_opennmt_data(OpenNmtDraft& draft);

void add_opennmt_updates(Dialect& dialect, OpenNmtDraft& draft);
// As in OpenNMT, a run that goes on from its .pt file has that file's optimizer and rate. Here a
// flag that is given still counts. This comes before any settling but the version's.
void inherit_optimizer_flags(OpenNmtDraft& draft, const OptionTable& table);
void settle_opennmt_updates(OpenNmtDraft& draft);

void add_opennmt_run(Dialect& dialect, OpenNmtDraft& draft);
void settle_opennmt_run(OpenNmtDraft& draft);
void check_world_size(OpenNmtDraft& draft, int ranks);

// Those without effect, and the refused ones: of the model, and of the rest.
void add_foreign_model_options(OptionTable& table);
void add_foreign_run_options(OptionTable& table);

}  // namespace lockstep
