// The list of all kernels. Every launcher visits it, so a kernel added here is compiled for each
// instruction set and for the GPU.
//
// A kernel is a functor with a `label`, in one of two forms:
//   `count`, and operator()(i), called for every i below it;
//   `rows`, and operator()(row, lanes), where the lanes (SIMD lanes, or a warp) share the row:
//     lanes.each(n, f)   calls f(j) for j below n; a given j always goes to the same lane
//     lanes.sum(n, f), lanes.max(n, f)   reduce f(j), and every lane gets the result
//     lanes.sum_columns(first, end, n, out, f)   out[j] = the sum of f(r, j) for r in [first, end)
//     lanes.is_first()   is true in one lane
// No two calls may write the same element.
#pragma once

#include <variant>

#include "lockstep/kernels/activation.hpp"
#include "lockstep/kernels/bias.hpp"
#include "lockstep/kernels/cross_entropy.hpp"
#include "lockstep/kernels/embedding.hpp"
#include "lockstep/kernels/gate.hpp"
#include "lockstep/kernels/lstm.hpp"
#include "lockstep/kernels/norm.hpp"
#include "lockstep/kernels/rms_norm.hpp"
#include "lockstep/kernels/rotary.hpp"
#include "lockstep/kernels/rows.hpp"
#include "lockstep/kernels/shards.hpp"
#include "lockstep/kernels/source_attention.hpp"
#include "lockstep/kernels/span_loss.hpp"
#include "lockstep/kernels/update.hpp"

namespace lockstep {

template <template <class> class... Typed>
using KernelList =
    std::variant<AddPartials, AddLookupPieces, SumSquares, AdamUpdate, SgdUpdate, AdagradUpdate,
                 AdadeltaUpdate, Accumulate, RotaryTable, SumSequences, Typed<float>...,
                 Typed<BFloat16>..., Typed<Float16>...>;

struct Kernel {
  KernelList<ApplyDropout, BiasActivation, MultiplyInPlace, PartialColumnSums, NormForward,
             NormBackward, PartialGainSums, Lookup, SumLookupPieces, SpanLoss, Narrow, AddDropout,
             RmsNormForward, RmsNormBackward, Rotate, GateForward, GateBackward, CrossEntropy,
             CopyRows, ActivationForward, ActivationBackward, AddToLogits, LstmForward,
             LstmBackward, AttendToSource, AttendToSourceBackward>
      functor;
};

template <class K>
concept RowKernel = requires(const K& kernel) { kernel.rows; };

}  // namespace lockstep
