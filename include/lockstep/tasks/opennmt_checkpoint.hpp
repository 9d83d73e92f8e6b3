// The model_step_N.pt files of OpenNMT-py 1 to 3.
#pragma once

#include <memory>
#include <string>

#include "lockstep/data/weight_source.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"

namespace lockstep {

struct OpenNmtCheckpoint {
  Vocabularies vocabularies;
  // A JSON object of the flags that it was trained with, in that version's names and without
  // dashes: {"enc_rnn_size": 500, "dropout": [0.3], "global_attention": "general"}.
  std::string options;
  int64_t step = 0;  // Steps done; 0 if the optimizer was stripped from the file.
  // Under the names of OpenNMT 3's state_dict, with "generator.weight" and "generator.bias".
  // Values stay in the file until they are read. The optimizer's moments are left out.
  std::unique_ptr<WeightSource> weights;
};

// Local. Runs none of the code that the file names.
OpenNmtCheckpoint read_opennmt_checkpoint(const fs::path& file);

}  // namespace lockstep
