// HDF5 identifiers that close themselves, and HDF5 errors as exceptions.
#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace lockstep {

// Holds the innermost cause on the library's error stack. Callers add the file's name.
class Hdf5Error : public std::runtime_error {
 public:
  Hdf5Error() : std::runtime_error(innermost_cause()) {}

 private:
  static std::string innermost_cause() {
    std::string cause = "an unknown HDF5 error";
    const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
      if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
    return cause;
  }
};

template <class Result>
Result checked(Result result) {
  if (result < 0) throw Hdf5Error();
  return result;
}

class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(checked(id)) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Hdf5Handle& operator=(Hdf5Handle&&) = delete;
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  hid_t operator*() const { return id_; }
  // For a file, whose closing writes and so may fail.
  void close() { checked(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }

 private:
  hid_t id_;
};

}  // namespace lockstep
