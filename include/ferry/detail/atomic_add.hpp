#pragma once

#include <ferry/detail/config.hpp>

namespace ferry::detail {

/// Returns what was there before. Word is `unsigned` or `unsigned long long`, as CUDA's atomics take.
template <class Word>
FERRY_HOST_DEVICE Word atomic_add(Word* word, Word more) {
#ifdef __CUDA_ARCH__
  return atomicAdd(word, more);
#else
  using any_word [[gnu::may_alias]] = Word;
  return __atomic_fetch_add(static_cast<any_word*>(word), more, __ATOMIC_RELAXED);
#endif
}

}  // namespace ferry::detail
