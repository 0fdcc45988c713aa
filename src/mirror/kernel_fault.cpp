#include "mirror/kernel_fault.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <ferry/audit.hpp>

#include "shape/shape_check.hpp"

namespace ferry::detail {
namespace {

bool is_fault_on_address(const error& failure) {
  constexpr std::array<std::string_view, 4> names = {"cudaErrorIllegalAddress", "cudaErrorMisalignedAddress",
                                                     "cudaErrorInvalidAddressSpace", "cudaErrorInvalidPc"};
  const std::string_view text = failure.what();
  return failure.code() == errc::cuda &&
         std::ranges::any_of(names, [&](std::string_view name) { return text.find(name) != std::string_view::npos; });
}

}  // namespace

error with_forgotten_pointers(const error& failure, const plan* whole, root& roots, int threads) {
  if (!is_fault_on_address(failure)) return failure;
  try {
    team workers(threads);
    if (whole != nullptr) check_host_shape(*whole, roots, workers, {}, true);
    // The context is lost, so device pointers would look wild too. Only the forgotten ones are worth telling.
    std::string text;
    for (const finding& found : audit_root(roots, {.memory = host_memory(), .threads = threads})) {
      if (found.code == errc::undescribed) text += "\nIt may have followed this: " + found.text;
    }
    const std::string_view own = failure.what();
    return {errc::cuda, std::string(own.substr(std::string_view(error(errc::cuda, "").what()).size())) + text};
  } catch (...) {
    return failure;  // The host has changed the structure, or let go of it.
  }
}

}  // namespace ferry::detail
