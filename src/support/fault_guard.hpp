#pragma once

#include <csignal>
#include <cstddef>
#include <optional>

#include "support/address.hpp"

namespace ferry::detail {

/// No processor takes a pointer with these bits for an address. AArch64 ignores the top byte, so the next is the tag.
inline constexpr address tag_bits = address{0xA5A5} << address_bits;
constexpr bool is_tagged(address pointer) { return pointer >> address_bits == tag_bits >> address_bits; }

constexpr bool could_be_address(address word) { return word >= (1 << 16) && word <= address_mask; }

/// For a body that is given tagged pointers on purpose. Zeros would trip its assertions, so a read through one either
/// gets the true values or ends the body at once; and so does `abort`.
class tag_policy {
 public:
  /// Called in a signal handler, with the tag removed.
  [[nodiscard]] virtual bool may_follow(address pointer) const = 0;

 protected:
  ~tag_policy() = default;
};

/// A read of memory that is not there.
struct wild_read {
  /// 0 if the processor does not say, as for a value that is no address at all.
  address place;

  /// The pointer that it was read through, as far as the registers show.
  address pointer;

  /// The body was left by a jump: its locals were not destroyed, so it may still hold a lock.
  bool jumped;
};

/// Lets the thread that makes it survive descriptions that read through bad pointers.
///
/// A jump out of a description would leave its locks held, and C++ cannot throw from a fault. So the pointer, in its
/// register, is turned towards pages of zeros, and the description runs on until it ends or its visitor throws. Only
/// one that keeps faulting is left by a jump.
///
/// From the first `run` until no guard lives, ferry handles SIGSEGV and SIGBUS, and SIGFPE or, with tags, SIGABRT.
/// Those from outside `run` go to the program's own handler. Only a thread's outermost guard makes system calls.
class fault_guard {
 public:
  fault_guard();
  fault_guard(const fault_guard&) = delete;
  fault_guard& operator=(const fault_guard&) = delete;
  ~fault_guard();

  /// Runs `body()`, and gives its first wild read. Whatever it throws after one is dropped. May be nested.
  template <class Body>
  [[nodiscard]] std::optional<wild_read> run(const Body& body, const tag_policy* tags = nullptr) {
    return run([](const void* context) { (*static_cast<const Body*>(context))(); }, &body, tags);
  }

  /// The innermost `run` on this thread has made a wild read, so what its description now says means nothing.
  static bool has_faulted();

 private:
  std::optional<wild_read> run(void (*body)(const void*), const void* context, const tag_policy* tags);

  std::byte* zeros_ = nullptr;  ///< Mapped at the first fault.
};

}  // namespace ferry::detail
