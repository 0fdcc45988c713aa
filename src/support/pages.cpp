#include "support/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <new>
#include <span>

#include "support/address.hpp"
#include "support/process_wide.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {
namespace {

std::span<std::byte> map_pages(std::size_t bytes) {
  void* const mapped = mmap(nullptr, bytes + pages::page_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const std::size_t lead = align_up(address_of(mapped), pages::page_bytes) - address_of(mapped);
  std::byte* const first = static_cast<std::byte*>(mapped) + lead;
  if (lead != 0) munmap(mapped, lead);
  munmap(first + bytes, pages::page_bytes - lead);
  madvise(first, bytes, MADV_HUGEPAGE);
  return {first, bytes};
}

std::byte* round_down(std::byte* place, std::size_t unit) { return bytes_at(address_of(place) & ~(unit - 1)); }

class page_cache {
 public:
  /// The smallest kept stretch that is long enough, the warmest of equals, cut to size. Empty if there is none.
  std::span<std::byte> take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    std::size_t best = count_;
    for (std::size_t i = count_; i-- != 0 && (best == count_ || kept_[best].size() != bytes);) {
      if (kept_[i].size() >= bytes && (best == count_ || kept_[i].size() < kept_[best].size())) best = i;
    }
    if (best == count_) return {};
    const std::span<std::byte> taken = kept_[best].first(bytes);
    kept_[best] = kept_[best].subspan(bytes);
    total_ -= bytes;
    if (kept_[best].empty()) remove(best);
    return taken;
  }

  /// Joins the stretch to its neighbours, or small requests would leave nothing for large ones. Returns what does not
  /// fit.
  std::span<std::byte> give(std::span<std::byte> stretch) {
    const std::scoped_lock lock(mutex_);
    const std::span<std::byte> excess = stretch.subspan(std::min(stretch.size(), most_bytes - total_));
    stretch = stretch.first(stretch.size() - excess.size());
    if (stretch.empty()) return excess;
    total_ += stretch.size();
    for (std::size_t i = count_; i-- != 0;) {
      const std::span<std::byte> other = kept_[i];
      if (other.data() + other.size() != stretch.data() && stretch.data() + stretch.size() != other.data()) continue;
      stretch = {std::min(stretch.data(), other.data()), stretch.size() + other.size()};
      remove(i);
    }
    kept_[count_++] = stretch;
    return excess;
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{512} << 20;

  void remove(std::size_t index) {
    for (--count_; index != count_; ++index) kept_[index] = kept_[index + 1];
  }

  spin_mutex mutex_;
  std::array<std::span<std::byte>, most_bytes / pages::page_bytes> kept_;
  std::size_t count_ = 0;
  std::size_t total_ = 0;
};

}  // namespace

pages::pages(std::size_t bytes) {
  const std::size_t whole = align_up(bytes == 0 ? 1 : bytes, page_bytes);
  std::span<std::byte> stretch = process_wide<page_cache>().take(whole);
  if (stretch.empty()) stretch = map_pages(whole);
  data_ = stretch.data();
  size_ = stretch.size();
}

pages::~pages() {
  if (data_ == nullptr) return;
  const std::span<std::byte> excess = process_wide<page_cache>().give({data_, size_});
  if (!excess.empty()) munmap(excess.data(), excess.size());
}

bool pages::is_resident(std::byte* place) {
  unsigned char state = 0;
  return mincore(round_down(place, static_cast<std::size_t>(getpagesize())), 1, &state) == 0 && (state & 1) != 0;
}

void pages::split(std::byte* place) {
  // One small page settles it for the rest. Leaving the advice would cost a mapping each, of which there are only
  // 65,530.
  madvise(round_down(place, page_bytes), page_bytes, MADV_NOHUGEPAGE);
  *static_cast<volatile std::byte*>(place) = std::byte{};
  madvise(round_down(place, page_bytes), page_bytes, MADV_HUGEPAGE);
}

void pages::join(std::byte* place) {
  constexpr int collapse = 25;  // MADV_COLLAPSE, of Linux 6.1.
  madvise(round_down(place, page_bytes), page_bytes, collapse);
}

void pages::renew(std::byte* place) { madvise(round_down(place, page_bytes), page_bytes, MADV_DONTNEED); }

}  // namespace ferry::detail
