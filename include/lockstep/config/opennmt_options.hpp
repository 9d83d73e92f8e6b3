// What OpenNMT's flags say of the model and its data. The rest of them set the loop's own options.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lockstep/models/translator.hpp"
#include "lockstep/tasks/corpus_options.hpp"

namespace lockstep {

struct OpenNmtOptions {
  int64_t version = 2;                    // Of OpenNMT-py, whose defaults hold.
  TranslatorConfig model;                 // Without what follows from the vocabularies.
  std::vector<std::string> frozen_sides;  // "encoder", "decoder": all but their word vectors.
  CorpusOptions corpus;
  // A checkpoint, an output folder or an OpenNMT .pt file. It gives the model and the vocabularies.
  std::string train_from;
  bool keeps_step = true;  // The steps go on from that model's.
  std::string log_file;
};

// The model that an OpenNMT checkpoint's flags, a JSON object, describe. One that is not supported
// is an InputError, which names `origin`.
TranslatorConfig translator_of_flags(std::string_view json, const std::string& origin);

// OpenNMT would have saved PREFIX_step_N.pt where Lockstep saves PREFIX/checkpoint-N. If only the
// second exists, this gives it for the first. Any other path stays as it is.
std::string find_saved_step(const std::string& path);

// The texts of `lockstep train --help=opennmt` and `--help=opennmt-markdown`.
std::string opennmt_help();
std::string opennmt_reference();

}  // namespace lockstep
