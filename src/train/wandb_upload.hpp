// Uploading is the wandb client's work.
#pragma once

#include "lockstep/config/train_options.hpp"
#include "lockstep/report/wandb.hpp"

namespace lockstep {

// For a run whose file is complete. In online mode, and if `may_upload`, runs `wandb sync` under
// --wandb_sync_timeout. Otherwise, or if that fails, prints the command.
void hand_over_to_wandb(Log& log, const TrainOptions& options, const WandbSettings& settings,
                        const ArtifactStore& artifacts, bool may_upload);

}  // namespace lockstep
