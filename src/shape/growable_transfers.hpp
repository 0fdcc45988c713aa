#pragma once

// The sizes and the live elements of growables, on their way up or down.

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "transfer/array_moves.hpp"

namespace ferry::detail {

/// Which of a plan's growables move. If it is empty, all do.
using growable_filter = std::function<bool(block_id, const growable&)>;

/// The live bytes that the host has now. Throws a fault if a raw size lies outside its block.
interval live_on_host(const growable& one);

/// Adds their live elements to `moves`. Throws a fault if they do not fit the room that the device has.
void add_live_elements(const plan& whole, array_moves& moves, team& workers, const growable_filter& wanted = {});

/// The sizes that kernels have left in a plan's growables.
class device_sizes {
 public:
  /// Fetches them; or makes room to `read` them from blocks that are fetched anyway.
  device_sizes(const plan& whole, channel& bus, team& workers);
  explicit device_sizes(const plan& whole);

  void read(block_id id, const std::byte* strip) const;

  /// Gives them to the vectors in a strip that has the host's pointers. They may not fit the host's blocks, so those
  /// must be tagged.
  void write(block_id id, std::byte* strip) const;

  /// In bytes. Throws a fault if it lies outside the room.
  [[nodiscard]] std::size_t of(block_id id, const growable& one) const;

 private:
  const growable_list* growables_;
  storage memory_;
  std::vector<std::span<std::uint64_t>> words_;
};

/// The growables' share of a pull.
class growable_pull {
 public:
  /// Makes room on the host, which changes no value there.
  growable_pull(const plan& whole, const device_sizes& sizes, team& workers, const growable_filter& wanted = {});

  /// Fetch these, and then `set_sizes`, which cannot fail.
  [[nodiscard]] array_moves& elements() { return elements_; }
  void set_sizes() const { write_ends(&resize::new_end); }

  /// Before either, if the pull may yet be undone. `restore` cannot fail.
  void save();
  void restore() const;

 private:
  struct resize {
    address slot;
    address old_end;
    address new_end;
    std::byte* baseline;  ///< The slot's, or null.
  };

  void prepare(block_id id, const device_sizes& sizes, const growable_filter& wanted);
  void write_ends(address resize::* end) const;

  const plan* plan_;
  team* workers_;
  array_moves elements_;
  std::vector<std::span<resize>> resizes_;  ///< By block.
  std::vector<const std::byte*> saved_;     ///< By group of elements.
};

}  // namespace ferry::detail
