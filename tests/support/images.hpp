// Folders of generated pictures, which inputs/tiny-vit learns to classify in a few steps.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::testing {

// Writes `folder`/CLASS/N.bmp for each N below `each`. A class is a tint under heavy noise, which
// its name decides; so folders written with different seeds hold other pictures of the same
// classes.
void write_image_folder(const std::filesystem::path& folder,
                        const std::vector<std::string>& classes, int each, int seed = 0);

}  // namespace lockstep::testing
