#include "describe/each_depth.hpp"

#include <pthread.h>

namespace ferry::detail {
namespace {

/// Asking for the main thread's stack reads /proc/self/maps, which ordinary nesting is spared.
constexpr std::size_t ordinary_depth = 8;

/// Enough for one more level, and for throwing.
constexpr std::size_t margin = std::size_t{96} * 1024;

/// For a stack that is not the thread's own, as a fiber's, or has no limit.
constexpr std::size_t most_depth_elsewhere = 64;
constexpr std::size_t most_depth = 100'000;

interval find_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {address_of(lowest), address_of(lowest) + bytes};
}

}  // namespace

void require_stack_for_each(std::size_t depth, address element, location where) {
  if (depth < ordinary_depth) return;
  thread_local const interval stack = find_stack();
  const address here = address_of(__builtin_frame_address(0));
  const bool fits =
      stack.contains(here) ? here - stack.begin > margin && depth < most_depth : depth < most_depth_elsewhere;
  if (!fits) throw explain_endless_each(element, where);
}

fault explain_endless_each(address element, location where) {
  return {errc::bad_count, element, where, "an each leads back to itself, or is nested deeper than the stack allows",
          "Describe cycles and long chains with m.object(p) alone, and give their type a description of its own"};
}

}  // namespace ferry::detail
