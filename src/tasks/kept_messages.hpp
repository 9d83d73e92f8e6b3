// What is said about a split's data, in a form that can be said again of a copy under another name.
#pragma once

#include <span>

#include "lockstep/base/log.hpp"

namespace lockstep {

// Whole lines, with a mark in place of each file's name.
struct KeptMessages {
  std::string logged;    // By the task.
  std::string remarked;  // By the readers.

  void repeat(std::span<const std::string> files, Log& log) const;
};

class MessageKeeper {
 public:
  MessageKeeper();
  ~MessageKeeper();
  MessageKeeper(const MessageKeeper&) = delete;
  MessageKeeper& operator=(const MessageKeeper&) = delete;

  Log& log() { return log_; }
  KeptMessages messages(std::span<const std::string> files) const;

 private:
  char* text_ = nullptr;
  size_t size_ = 0;
  std::FILE* stream_;
  Log log_;
};

}  // namespace lockstep
