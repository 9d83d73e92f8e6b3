#include "lockstep/nn/patch_embedding.hpp"

#include <stdexcept>

#include "lockstep/kernels/product.hpp"
#include "row_copies.hpp"

namespace lockstep {

PatchEmbedding::PatchEmbedding(ParameterGroup& group, const Settings& s)
    : patches_(s.patches),
      patch_values_(s.channels * s.patch * s.patch),
      class_token_(
          group.add({{group.name + ".cls_token", {1, 1, s.width}, {.deviation = s.deviation}}})),
      positions_(group.add({{group.name + ".position_embeddings",
                             {1, 1 + s.patches, s.width},
                             {.deviation = s.deviation}}})),
      weight_(group.add({{group.name + ".patch_embeddings.projection.weight",
                          {s.width, s.channels, s.patch, s.patch},
                          {.deviation = s.deviation}}})),
      bias_(group.add({{group.name + ".patch_embeddings.projection.bias", {s.width}, {}, false}})) {
}

Tensor PatchEmbedding::upload_pixels(const Tape& tape) const {
  const Batch& batch = tape.pass().batch();
  Stream& stream = tape.launcher().stream();
  const DType dtype = weight_.value().dtype;
  const Tensor pixels = tape.take(dtype, batch.sequences() * patches_, patch_values_);
  if (stream.space() != Space::dry && std::ssize(batch.pixels) != pixels.count()) {
    throw std::logic_error("a batch of images came without its pixels");
  }
  const Temporaries temporaries(tape);
  const Tensor wide = dtype == DType::f32 ? pixels : tape.take(DType::f32, 1, pixels.count());
  stream.copy(host_view(batch.pixels).shaped(wide.rows, wide.cols), wide);
  if (dtype != DType::f32) {
    launch_typed(tape, dtype, [&]<class T>(T) {
      return Narrow<T>{pixels.count(), wide.as<float>(), pixels.as<T>()};
    });
  }
  return pixels;
}

const int32_t* PatchEmbedding::upload_places(Pass& pass) const {
  const std::span<int32_t> places = pass.id_scratch().first(pass.batch().sequences() * patches_);
  for (int64_t patch = 0; patch < std::ssize(places); ++patch) {
    places[patch] = static_cast<int32_t>(patch + (patch / patches_) + 1);
  }
  return pass.upload(places);
}

Var PatchEmbedding::operator()(Tape& tape) const {
  const Sequences& images = tape.pass().sequences();
  const Tensor pixels = upload_pixels(tape);
  const int32_t* const places = upload_places(tape.pass());
  const int width = width_of(class_token_.value());
  const Var y = tape.new_var(pixels.dtype, images.tokens(), width);

  const Temporaries temporaries(tape);
  const Tensor projected = tape.take(pixels.dtype, pixels.rows, width);
  tape.launcher().multiply({.a = pixels,
                            .b = weight_.value().shaped(width, patch_values_),
                            .out = projected,
                            .transpose_b = true});
  with_float_type(pixels.dtype, [&]<class T>(T) {
    Launcher& launcher = tape.launcher();
    T* const out = y.value.as<T>();
    launcher.launch({BiasActivation<T>{projected.rows, width, projected.as<T>(),
                                       bias_.value().as<T>(), Activation::none, nullptr}});
    launcher.launch(
        {CopyRows<T>{projected.rows, width, {projected.as<T>(), width}, {out, width, places}}});
    launcher.launch({CopyRows<T>{images.count(),
                                 width,
                                 {class_token_.value().as<T>(), /*stride=*/0},
                                 {out, width, images.device_offsets}}});
    launcher.launch({Lookup<T>{y.value.rows, width, positions_.value().as<T>(),
                               tape.pass().positions(), out, /*add=*/true}});
  });

  tape.record([this, y, pixels, places](Tape& back) {
    backward(back, back.gradient_of(y), pixels, places);
  });
  return y;
}

void PatchEmbedding::backward(Tape& tape, const Tensor& dy, const Tensor& pixels,
                              const int32_t* places) const {
  const Sequences& images = tape.pass().sequences();
  const Temporaries temporaries(tape);
  if (positions_.trainable()) {
    const Tensor d_positions = positions_.gradient();
    add_column_sums(tape, dy.shaped(images.count(), d_positions.count()), d_positions);
  }
  if (class_token_.trainable()) {
    add_column_sums(tape, gather_rows(tape, dy, images.count(), images.device_offsets),
                    class_token_.gradient());
  }
  const Tensor d_projected = gather_rows(tape, dy, pixels.rows, places);
  if (bias_.trainable()) add_column_sums(tape, d_projected, bias_.gradient());
  if (!weight_.trainable()) return;
  tape.launcher().multiply({.a = d_projected,
                            .b = pixels,
                            .out = weight_.gradient().shaped(dy.cols, patch_values_),
                            .transpose_a = true,
                            .add = true});
}

}  // namespace lockstep
