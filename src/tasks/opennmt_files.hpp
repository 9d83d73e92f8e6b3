// The torchtext objects that OpenNMT-py 1's preprocess.py saves, read as plain data.
#pragma once

#include "lockstep/data/torch_file.hpp"
#include "lockstep/tasks/word_vocabulary.hpp"
#include "parallel_text.hpp"

namespace lockstep {

// `fields` is the root of a .vocab.pt file, or the "vocab" of a checkpoint of any version.
Vocabularies pickled_vocabularies(const TorchFile& file, const PickleValue& fields);

// STEM.N.pt by rising N, or else STEM.pt; none if there are neither.
std::vector<fs::path> find_shards(const std::string& stem);

// Visits the pairs that have words on both sides, and adds the others to `tally`.
void visit_shard(const fs::path& shard, const PairVisitor& visitor, PairTally& tally);

}  // namespace lockstep
