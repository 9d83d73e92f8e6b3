// Damages a file in many seeded ways, to see that its reader fails only as it should.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "lockstep/base/error.hpp"
#include "lockstep/base/files.hpp"
#include "support/files.hpp"

namespace lockstep::testing {

inline std::string mutated(std::string bytes, std::mt19937& random) {
  for (auto edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size();
    const size_t length = std::min<size_t>(1 + (random() % 8), bytes.size() - at);
    const auto kind = random() % 16;
    if (kind == 0) {
      bytes.resize(at);
    } else if (kind == 1) {
      bytes.erase(at, length);
    } else if (kind < 5) {
      bytes.replace(at, length, length, kind == 2 ? '\0' : '\xFF');
    } else if (kind < 9) {
      bytes.replace(at, length, bytes.substr(random() % (bytes.size() - length + 1), length));
    } else {
      bytes[at] = static_cast<char>(kind < 13 ? random() : bytes[at] + 1);
    }
  }
  return bytes;
}

// LOCKSTEP_MUTATIONS, if set, takes the place of `count`.
inline void expect_only_input_errors(const fs::path& sample, int count,
                                     const std::function<void(const fs::path&)>& read) {
  if (const char* asked = std::getenv("LOCKSTEP_MUTATIONS")) count = std::stoi(asked);
  read(sample);
  const ScratchFolder folder;
  const std::string whole = read_file(sample);
  int refused = 0;
  for (int seed = 0; seed < count; ++seed) {
    std::mt19937 random(seed);
    const fs::path path = folder / sample.filename();
    const std::string damaged = mutated(whole, random);
    fs::remove(path);
    File::create(path).write_at(0, damaged.data(), damaged.size());
    try {
      read(path);
    } catch (const InputError&) {
      ++refused;
    } catch (const std::exception& error) {
      ADD_FAILURE() << sample << " with seed " << seed << ": " << error.what();
    }
  }
  EXPECT_GT(refused, count / 10) << sample;
}

}  // namespace lockstep::testing
