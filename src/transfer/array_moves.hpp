#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "support/spin_mutex.hpp"
#include "support/storage.hpp"
#include "transfer/copier.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {

/// Bytes whose place or length no plan knows, such as the live elements of a growable.
struct array_move {
  address host;
  address device;
  std::size_t bytes;
};

/// Many of those, for one call. They may travel alone, or with a plan's values.
class array_moves final : public stager {
 public:
  static constexpr std::uint8_t request_kind = UINT8_MAX;

  array_moves() = default;
  array_moves(const array_moves&) = delete;
  array_moves& operator=(const array_moves&) = delete;
  ~array_moves() = default;

  /// Room that lasts as long as this does. Any thread may call this and `add`.
  template <class T>
  std::span<T> take(std::size_t count) {
    return memory_.take<T>(count);
  }

  /// `moves` must last, and none may be empty.
  void add(std::span<const array_move> moves);

  [[nodiscard]] std::span<const request> requests() const { return requests_; }
  [[nodiscard]] std::span<const std::span<const array_move>> groups() const { return groups_; }

  /// What handling them costs, beside their bytes.
  [[nodiscard]] std::size_t effort() const { return count_ * cache_line; }

  void send(channel& bus, team& workers) { ship(packing::pack, bus, workers); }
  void fetch(channel& bus, team& workers) { ship(packing::unpack, bus, workers); }

  /// Copies one of its requests, or a part of one, between the host and staging.
  void copy(const request& part, std::byte* staged, packing way) const;

  void locate(const request& part, std::size_t staged, extent_list& extents, workbench& own) const override;
  void handle(const request& part, std::byte* staged, workbench& /*own*/) override { copy(part, staged, way_); }

 private:
  void ship(packing way, channel& bus, team& workers);

  storage memory_;
  spin_mutex mutex_;
  std::vector<std::span<const array_move>> groups_;
  std::vector<request> requests_;
  std::size_t count_ = 0;
  packing way_ = packing::pack;
};

void fetch_bytes(array_move one, channel& bus, team& workers);

}  // namespace ferry::detail
