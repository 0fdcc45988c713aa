#include "layout/forecast.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <numeric>

namespace ferry::detail {
namespace {

/// The most of an allocation that may go unused.
constexpr std::size_t waste_divisor = 10;

}  // namespace

layout_forecast::layout_forecast(int threads)
    : sample_(std::clamp<std::size_t>(static_cast<std::size_t>(threads), 8, 32)) {}

/// Arrays that meet nearly always have a start or an end in common.
bool layout_forecast::shows_meeting(const block& walked) {
  growing_array<address> seen;
  seen.resize(std::bit_ceil((6 * walked.arrays) + 2));
  std::ranges::fill(seen, 0);
  const auto is_repeat = [&, shift = 64 - std::countr_zero(seen.size())](address place) {
    std::size_t slot = (place * 0x9E3779B97F4A7C15) >> shift;
    while (seen[slot] != 0 && seen[slot] != place) slot = (slot + 1) & (seen.size() - 1);
    return std::exchange(seen[slot], place) != 0;
  };
  return std::ranges::any_of(walked.edges, [&](const edge& listed) {
    return has_host_array(listed.how()) && (is_repeat(listed.target()) || is_repeat(walked.host_array(listed).end));
  });
}

void layout_forecast::add(const block_summary& walked) {
  if (sizes_.size() <= walked.id) sizes_.resize(walked.id + 1);
  block_sizes& sizes = sizes_[walked.id];
  std::ranges::transform(walked.section_bytes, sizes.sections.begin(),
                         [](std::size_t bytes) { return align_up(bytes, long_array_alignment); });
  sizes.strip = walked.strip.size();
  sizes.is_finished = true;
  finished_ += static_cast<std::size_t>(walked.id < sample_);
}

bool layout_forecast::estimate(layout& output) {
  constexpr std::size_t holders = section_of(placement::holders);
  std::vector<block_sizes> leaves;
  std::array<std::size_t, section_count> known = {};
  std::size_t described = 0;
  double leaf_bytes = 0;
  for (const block_sizes& one : sizes_) {
    std::ranges::transform(known, one.sections, known.begin(), std::plus());
    described += one.strip;
    if (!one.is_finished || one.sections[holders] != 0) continue;
    leaves.push_back(one);
    leaf_bytes += static_cast<double>(one.strip);
  }
  if (2 * leaves.size() < sample_ || known[holders] < 4 * described) return false;

  const auto to_come = static_cast<double>(known[holders] - described);
  const auto count = static_cast<double>(leaves.size());
  double margins = 0;
  for (std::size_t section = 0; section != section_count; ++section) {
    const auto size_of = [&](const block_sizes& one) { return static_cast<double>(one.sections[section]); };
    const double ratio = std::transform_reduce(leaves.begin(), leaves.end(), 0.0, std::plus(), size_of) / leaf_bytes;
    const double squares = std::transform_reduce(
        leaves.begin(), leaves.end(), 0.0, std::plus(),
        [&](const block_sizes& one) { return std::pow(size_of(one) - (ratio * static_cast<double>(one.strip)), 2); });
    // Four standard errors, and a little for what no sample shows.
    const double error = std::sqrt(squares / (count - 1) * count) / leaf_bytes;
    const double margin = (to_come * ((4 * error) + (ratio / 128))) + static_cast<double>(tuned.block_bytes);
    const std::size_t bytes = known[section] + static_cast<std::size_t>((to_come * ratio) + margin);
    if (section == section_of(placement::down)) zeroed_from_ = bytes_;
    room_[section] = {bytes_, bytes_ + align_up(bytes, long_array_alignment)};
    bytes_ = room_[section].end;
    margins += margin;
  }

  // With long arrays the walk takes no time beside the link, and a block is too much for one thread.
  const auto blocks = sizes_.size() + static_cast<std::size_t>(to_come * count / leaf_bytes);
  if (margins * waste_divisor > static_cast<double>(bytes_) || bytes_ / blocks > 2 * tuned.load_bytes) return false;
  output.bases.resize(((2 * blocks) + 256) * section_count);
  output.bytes = bytes_;
  output.zeroed_from = zeroed_from_;
  return true;
}

bool layout_forecast::place(block_id id, layout& output) {
  block_sizes& sizes = sizes_[id];
  if (sizes.is_placed) return true;
  if (base_of(id, placement::scratch) >= output.bases.size()) return false;
  for (std::size_t section = 0; section != section_count; ++section) {
    if (sizes.sections[section] > room_[section].size()) return false;
    output.bases[base_of(id, static_cast<placement>(section))] = room_[section].begin;
    room_[section].begin += sizes.sections[section];
  }
  sizes.is_placed = true;
  return true;
}

bool layout_forecast::place_all(layout& output) {
  for (block_id id = 0; id != sizes_.size(); ++id) {
    if (sizes_[id].is_finished && !place(id, output)) return false;
  }
  return true;
}

bool layout_forecast::replace(layout& exact) const {
  if (exact.is_merged() || exact.alignment > long_array_alignment || exact.bytes < bytes_ - (bytes_ / waste_divisor))
    return false;
  assert(exact.bases.size() <= bases_.size() && std::ranges::all_of(sizes_, &block_sizes::is_placed));
  std::copy_n(bases_.begin(), exact.bases.size(), exact.bases.begin());
  exact.bytes = bytes_;
  exact.zeroed_from = zeroed_from_;
  return true;
}

}  // namespace ferry::detail
