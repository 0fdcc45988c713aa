#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ferry {

/// Why a call failed.
enum class errc : std::uint8_t {
  undescribed = 1,  ///< A description leaves out a non-null pointer or a container.
  bad_count,        ///< A count is negative or overflows, or a range ends before it starts.
  bad_pointer,      ///< A pointer is not a member, is in the wrong kind of memory, or is described in two ways.
  bad_link,         ///< A pointer leads outside what was copied.
  shape_changed,    ///< A pointer, a length or a choice of members differs from what was uploaded.
  unknown_type,     ///< An object's dynamic type is missing from `ferry::derived`.
  no_device,        ///< There is no GPU or no driver.
  out_of_memory,    ///< The copy does not fit.
  cuda,             ///< Any other CUDA failure, an earlier kernel's included.
  in_use,           ///< Another mirror links into the one that was to be updated.
};

/// The enumerator's own name, such as "bad_count".
const char* to_string(errc code) noexcept;

/// Every failure of ferry's. The text gives the path to the element, the description at fault and the fix.
class error : public std::runtime_error {
 public:
  error(errc code, const std::string& message);

  [[nodiscard]] errc code() const noexcept { return code_; }

 private:
  errc code_;
};

}  // namespace ferry
