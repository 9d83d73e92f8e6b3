// The augmentation of run_image_classification.py: a random resized crop, and a random flip.
#pragma once

#include "lockstep/base/random.hpp"
#include "lockstep/image/image.hpp"

namespace lockstep {

// 8% to 100% of the area, 3:4 to 4:3 in shape. If ten draws do not fit, the largest central box
// of such a shape.
Box random_box(ImageSize size, RandomKey key);

// The key alone decides the crop and the flip.
Image augmented(const Image& image, ImageSize size, RandomKey key);

}  // namespace lockstep
