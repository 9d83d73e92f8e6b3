#include <cmath>

#include "lockstep/nn/layers.hpp"

namespace lockstep {
namespace {

HeadRows whole(const Tensor& matrix) { return {matrix.data, matrix.cols}; }

// The queries (0), keys (1) or values (2) of a fused product.
HeadRows third(const Tensor& qkv, int which) {
  return {qkv.slice({which * qkv.cols / 3, qkv.cols}).data, qkv.cols};
}

}  // namespace

Var attention(Var qkv, SelfAttention settings) {
  Tape& tape = *qkv.tape;
  const Tensor& in = qkv.value;
  const Var out = tape.new_var(in.dtype, in.rows, in.cols / 3);
  const int head_size = static_cast<int>(out.value.cols) / settings.heads;
  const Attention call{.dtype = in.dtype,
                       .queries = tape.pass().sequences(),
                       .keys = tape.pass().sequences(),
                       .heads = settings.heads,
                       .key_heads = settings.heads,
                       .head_size = head_size,
                       .scale = 1 / std::sqrt(static_cast<float>(head_size)),
                       .dropout = tape.next_dropout(settings.dropout),
                       .query = third(in, 0),
                       .key = third(in, 1),
                       .value = third(in, 2),
                       .out = whole(out.value),
                       .log_sums = tape.take(DType::f32, in.rows, settings.heads).as<float>()};
  tape.launcher().attend(call);

  tape.record([qkv, out, call](Tape& back) {
    const Tensor d_qkv = back.first_gradient_target(qkv);
    back.launcher().attend_backward(
        call, {.out = whole(back.gradient_of(out)),
               .query = third(d_qkv, 0),
               .key = third(d_qkv, 1),
               .value = third(d_qkv, 2),
               .scratch = back.take(DType::f32, d_qkv.rows, call.heads).as<float>()});
  });
  return out;
}

}  // namespace lockstep
