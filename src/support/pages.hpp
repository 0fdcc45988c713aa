#pragma once

#include <cstddef>
#include <utility>

namespace ferry::detail {

/// Host memory in whole huge pages, with unspecified contents. Touching fresh pages costs more than filling them, so
/// a bounded amount is kept for the next call.
class pages {
 public:
  static constexpr std::size_t page_bytes = std::size_t{2} << 20;

  pages() = default;

  /// At least `bytes`. Throws `std::bad_alloc`.
  explicit pages(std::size_t bytes);

  pages(pages&& other) noexcept : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  pages& operator=(pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~pages();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  // These four act on the huge page that `place` is in, which must be part of some `pages`.

  [[nodiscard]] static bool is_resident(std::byte* place);

  /// Gives an untouched one small pages, so that only those that are written take memory. It overwrites `*place`.
  static void split(std::byte* place);

  /// Undo `split`: the first keeps the contents, where the kernel can, and the second drops them.
  static void join(std::byte* place);
  static void renew(std::byte* place);

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ferry::detail
