// Where a rank's time in training steps goes, op by op.
#pragma once

#include <map>
#include <string>

namespace lockstep {

enum class OpKind : uint8_t { product, attention, kernel, communication, waiting, data };

struct OpTime {
  OpKind kind = OpKind::kernel;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;
  double bytes = 0;  // Of the tensors that a collective covers.
};

struct OpTimes {
  // Set only within a step: evaluation and saving use the same launcher and collectives.
  bool in_step = false;
  bool by_op = false;    // Otherwise only `flops` is kept.
  double flops = 0;      // Of products and attention, without the scores that are computed again.
  double best_rate = 0;  // Of a large f32 product that was timed, in operations a second.
  std::map<std::string, OpTime> ops;

  bool is_timing() const { return in_step && by_op; }
  void add(const std::string& name, const OpTime& call) {
    OpTime& total = ops[name];
    total = {call.kind, total.calls + 1, total.seconds + call.seconds, total.flops + call.flops,
             total.bytes + call.bytes};
  }
};

}  // namespace lockstep
