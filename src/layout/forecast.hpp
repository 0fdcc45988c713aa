#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "layout/layout.hpp"

namespace ferry::detail {

/// A layout in visiting order that is made while the walk goes on. The sizes of its sections are estimates, with a
/// margin, and each block takes the next room in them.
///
/// It serves long arrays of like elements. Their total size is known early, and threads start at even distances along
/// them, so the first blocks are a fair sample of how much each byte of them leads to.
class layout_forecast {
 public:
  explicit layout_forecast(int threads);

  /// Whether two arrays of a block are seen to overlap or touch, in whatever order they come.
  static bool shows_meeting(const block& walked);

  void add(const block_summary& walked);
  [[nodiscard]] bool has_sample() const { return finished_ >= sample_; }

  /// Sizes the sections in `output`, and makes room there for the bases. False if the job is small, or too uneven.
  bool estimate(layout& output);

  /// Gives a block that was added its bases in `output`, if it has none. False if there is no room.
  bool place(block_id id, layout& output);
  [[nodiscard]] bool is_placed(block_id id) const { return id < sizes_.size() && sizes_[id].is_placed; }
  /// The same for all that have been added.
  bool place_all(layout& output);

  /// Keeps the bases, before `output` is laid out anew.
  void remember(const layout& output) { bases_ = output.bases; }

  /// Puts the forecast in the place of the true layout, unless that is merged or much smaller.
  bool replace(layout& exact) const;

 private:
  struct block_sizes {
    std::array<std::size_t, section_count> sections = {};
    std::size_t strip = 0;
    bool is_finished = false;
    bool is_placed = false;
  };

  std::size_t sample_;
  std::size_t finished_ = 0;  ///< Of the sample.
  std::vector<block_sizes> sizes_;

  std::array<interval, section_count> room_ = {};
  std::size_t bytes_ = 0;
  std::size_t zeroed_from_ = 0;
  std::vector<std::size_t> bases_;
};

}  // namespace ferry::detail
