#pragma once

// What a walk leaves behind: enough to lay out, transfer and check a structure without calling a description again.

#include <cassert>
#include <cstddef>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "record/block.hpp"
#include "support/growing_array.hpp"
#include "support/mappings.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// The hull of the host arrays of some consecutive edges.
struct array_hull {
  interval bytes;
  block_id in;
  std::uint32_t edges_begin;
  std::uint32_t edges_end;
  bool solid = false;  ///< It is one array.
  bool disjoint;       ///< Its arrays are known not to overlap or touch each other.

  [[nodiscard]] address key() const { return bytes.begin; }
};

struct record {
  /// The first slice of block 0 stands for the caller's argument, and its edges lead to the roots.
  std::vector<block_summary> blocks;

  /// The outermost blocks, in groups that depend only on earlier groups.
  std::vector<std::vector<block_id>> waves;

  /// Something was reached twice, so visiting order cannot be the layout.
  bool shared = false;
  /// Some member is a link that `relink` would have to follow.
  bool has_links = false;
  /// Some array of holders is less aligned on the host than it would be alone on the device.
  bool has_misaligned_holders = false;
  /// Some repeat can be checked only by running its `each` on the host's own elements.
  bool has_digests = false;

  bool has_growables = false;

  /// If the walk began at only some of the roots: where the first of all is.
  address first_root = 0;

  /// Pointers that one description lists twice.
  std::vector<interval> relisted;

  /// Those that hold the host's arrays, as they were during the walk.
  std::vector<mapping> mappings;

  std::size_t edge_count = 0;

  /// The most that a `block_reader` has to decode at once.
  std::size_t most_encoded_edges = 0;
  std::size_t most_encoded_slices = 0;

  storage memory;

  [[nodiscard]] std::vector<block_id> all_blocks() const {
    std::vector<block_id> all(blocks.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  /// Decodes every block, for calls that go back and forth among them, and keeps the result until `forget_decoded`.
  /// Nothing else may use the record meanwhile.
  void decode_all(team& workers) const;
  void forget_decoded() const { decoded_.reset(); }

  [[nodiscard]] bool is_decoded() const { return decoded_ != nullptr; }

  /// Only after `decode_all`.
  [[nodiscard]] std::span<const block> decoded() const {
    assert(decoded_);
    return decoded_->blocks;
  }

  /// The host memory that it keeps.
  [[nodiscard]] std::size_t bytes() const {
    return memory.bytes() + (blocks.capacity() * sizeof(block_summary)) + (decoded_ ? decoded_->memory.bytes() : 0);
  }

 private:
  friend class block_reader;

  struct decoded_blocks {
    std::vector<block> blocks;
    storage memory;
  };

  mutable std::unique_ptr<decoded_blocks> decoded_;
};

/// Hears of each block as the walk finishes it, on the thread that did.
class block_listener {
 public:
  block_listener() = default;
  block_listener(const block_listener&) = delete;
  block_listener& operator=(const block_listener&) = delete;
  virtual ~block_listener() = default;

  /// `shared`: something has been reached twice by now. The record's other blocks are not to be looked at.
  virtual void finished(const block& walked, bool shared) = 0;
};

/// One thread's way to a record's edges and slices, a block at a time, in buffers that stay in cache. What it gives is
/// good until it is asked about another block.
class block_reader {
 public:
  /// After this, reading that record cannot fail.
  void reserve(const record& walked);

  const block& read(const record& walked, block_id id) {
    if (walked.decoded_) return walked.decoded_->blocks[id];
    edges(walked, id);
    slices(walked, id);
    return current_;
  }

  std::span<const edge> edges(const record& walked, block_id id);
  std::span<const slice> slices(const record& walked, block_id id);

 private:
  void turn_to(const block_summary& kept);

  const block_summary* kept_ = nullptr;
  block current_;
  growing_array<edge> edges_;
  growing_array<slice> slices_;
};

/// Calls `use(const block&)` for each of some blocks, on the team's threads.
template <class Use>
void for_each_block(const record& walked, std::span<const block_id> blocks, team& workers, const Use& use) {
  workers.for_each_with<block_reader>(
      blocks.size(), [&](std::size_t i, block_reader& reader) { use(reader.read(walked, blocks[i])); });
}

template <class Use>
void for_each_block(const record& walked, team& workers, const Use& use) {
  for_each_block(walked, walked.all_blocks(), workers, use);
}

/// The same for all blocks in order, on the calling thread.
template <class Use>
void for_each_block(const record& walked, const Use& use) {
  block_reader reader;
  for (block_id id = 0; id != walked.blocks.size(); ++id) use(reader.read(walked, id));
}

}  // namespace ferry::detail
