// What the rest of Lockstep asks of a task. Nothing outside the table tells tasks apart by name.
#pragma once

#include "lockstep/tasks/task.hpp"

namespace lockstep {

struct ExampleLengths {
  int64_t tokens = 0;
  int64_t target_tokens = 0;  // Those that the decoder of an encoder-decoder model reads.
};

// A function that is null stands for "nothing to do".
struct Task {
  std::string_view name;
  // Null for images, which have a processor in place of the tokenizer.
  decltype(&load_dataset) load = nullptr;
  // The most that the flags allow, for a plan without data.
  ExampleLengths (*longest)(const TaskOptions&, const ModelLimits&) = nullptr;
  // Refuses flags that contradict each other.
  void (*check)(const TaskOptions&) = nullptr;
  // Whether the data is this task's, where the model's usual head is for another.
  bool (*recognizes)(const TaskOptions&, const ModelConfig&) = nullptr;
  // The classes that the head is to be made for; none to keep the config's.
  std::vector<std::string> (*classes)(const TaskOptions&, const ModelConfig&,
                                      bool trains) = nullptr;
  bool holds_out_validation = false;  // It can evaluate on a part of the training data.
  bool smooths_labels = true;
  bool generates = false;  // Under --predict_with_generate.
  bool chats = false;      // It reads --chat_template, which is then saved with the model.
};

std::vector<std::string> task_names();
// An unknown name is an InputError.
Task task_named(std::string_view name);

// The tasks that describe themselves, each in its own file.
Task text_classification_task();

}  // namespace lockstep
