#pragma once

#include <cstdint>

namespace ferry::test {

enum class Call : std::uint8_t { operator_new, mmap, cuda };

/// While it lives, the `nth` call of one kind fails, on whichever thread. If `lasting`, so do all later ones.
class Failure {
 public:
  Failure(Call kind, long nth, bool lasting = false);
  Failure(const Failure&) = delete;
  Failure& operator=(const Failure&) = delete;
  ~Failure();

  /// The function that the latest `Failure` struck, or null if there were fewer calls.
  static const char* victim();

  /// Whether that function's way to fail is to lack memory.
  static bool lacked_memory();
};

/// Under a sanitizer the map of memory is long, and reading it allocates for each line, so later calls are sampled.
inline long following(long nth) {
#ifdef __SANITIZE_ADDRESS__
  return nth + 1 + (nth / 12);
#else
  return nth + 1;
#endif
}

/// For stand-ins: counts a call, and tells whether it is to fail.
bool must_fail(Call kind, const char* function, bool allocates);

/// While it lives, this thread's calls are not ferry's: they neither fail nor count.
class Exemption {
 public:
  Exemption();
  Exemption(const Exemption&) = delete;
  Exemption& operator=(const Exemption&) = delete;
  ~Exemption();
};

/// How many blocks from `operator new` have not been deleted.
long live_blocks();

}  // namespace ferry::test
