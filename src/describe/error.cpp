#include <ferry/error.hpp>

namespace ferry {

const char* to_string(errc code) noexcept {
  switch (code) {
    case errc::undescribed:
      return "undescribed";
    case errc::bad_count:
      return "bad_count";
    case errc::bad_pointer:
      return "bad_pointer";
    case errc::bad_link:
      return "bad_link";
    case errc::shape_changed:
      return "shape_changed";
    case errc::unknown_type:
      return "unknown_type";
    case errc::no_device:
      return "no_device";
    case errc::out_of_memory:
      return "out_of_memory";
    case errc::cuda:
      return "cuda";
    case errc::in_use:
      return "in_use";
  }
  return "unknown";
}

error::error(errc code, const std::string& message)
    : std::runtime_error(std::string("ferry: ") + to_string(code) + ": " + message), code_(code) {}

}  // namespace ferry
