// Turns each image of a batch into a sequence: a class token, then a projection of each patch.
#pragma once

#include "lockstep/nn/parameters.hpp"
#include "lockstep/nn/tape.hpp"

namespace lockstep {

class PatchEmbedding {
 public:
  struct Settings {
    int64_t channels;
    int64_t patch;    // Its side.
    int64_t patches;  // In an image.
    int64_t width;
    float deviation;
  };

  // The slots have the names and shapes of transformers' ViT, after the group's name.
  PatchEmbedding(ParameterGroup& group, const Settings& settings);

  // [tokens, width] from Batch::pixels, with each position's vector added.
  Var operator()(Tape& tape) const;

 private:
  Tensor upload_pixels(const Tape& tape) const;
  // The token of each patch, on the device.
  const int32_t* upload_places(Pass& pass) const;
  void backward(Tape& tape, const Tensor& dy, const Tensor& pixels, const int32_t* places) const;

  int64_t patches_;
  int64_t patch_values_;
  Parameter class_token_;
  Parameter positions_;
  Parameter weight_;  // A convolution's, whose stride is its size: a matrix [width, patch values].
  Parameter bias_;
};

}  // namespace lockstep
