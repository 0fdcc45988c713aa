#include "layout/merge.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include <ferry/error.hpp>

#include "layout/buckets.hpp"
#include "layout/disputes.hpp"
#include "layout/range_items.hpp"
#include "layout/sweep.hpp"

namespace ferry::detail {
namespace {

void reserve_places(const record& walked, layout& output) {
  std::size_t total = 0;
  for (const block& in : walked.blocks) {
    output.first_place.push_back(total);
    total += in.edges.size() + in.slices.size();
  }
  if (total > UINT32_MAX) {
    throw error(errc::out_of_memory,
                "a structure that shares memory has over four billion pointers\n  fix: Upload it in parts.");
  }
  output.places = output.memory.take<place>(total);
}

/// Tells each bucket what reaches into it and what follows it, so that all can be swept at once.
std::vector<bucket_layout> survey(const buckets<range_item>& items, std::size_t first_base, team& workers) {
  std::vector<bucket_layout> all(items.size());
  workers.for_each(items.size(), [&](std::size_t i) {
    const address beyond = items.end_key(i) >> 1;  // Only what reaches a later bucket matters.
    reaches own;
    address start = UINTPTR_MAX;
    items.for_each_part(i, [&](std::span<const range_item> part) {
      for (const range_item& item : part) {
        if (item.end() >= beyond) own.add(item);
        start = std::min(start, item.begin());
      }
    });
    all[i].first_base = first_base + (i * bucket_layout::base_count);
    all[i].before = own;
    all[i].next_start = start;
  });
  reaches before;
  for (bucket_layout& bucket : all) before.add(std::exchange(bucket.before, before));
  address next_start = UINTPTR_MAX;
  for (std::size_t i = all.size(); i-- != 0;)
    next_start = std::min(next_start, std::exchange(all[i].next_start, next_start));
  return all;
}

/// Places each region that starts in one bucket and goes on in later ones.
void append_crossing_regions(std::span<const bucket_layout> all, const fixed_offsets& fixed, layout& output) {
  for (std::size_t i = 0; i != all.size(); ++i) {
    const std::optional<region>& tail = all[i].tail;
    if (!tail) continue;
    region whole = *tail;
    std::vector<std::pair<std::size_t, address>> parts{
        {all[i].first_base + bucket_layout::tail_base, whole.host.begin}};
    for (std::size_t next = i + 1; next != all.size() && all[next - 1].next_start <= whole.host.end; ++next) {
      const std::optional<region>& head = all[next].head;
      if (!head) continue;
      whole.add(*head);
      parts.emplace_back(all[next].first_base + bucket_layout::head_base, head->host.begin);
    }
    const std::size_t offset = fixed ? fixed(whole.host.begin).value_or(0) : whole.offset_from(output.bytes);
    output.bytes = offset + whole.host.size() + output.gap;
    output.alignment = std::max(output.alignment, whole.alignment);
    ++output.arrays;
    for (const auto& [base, start] : parts) output.bases[base] = offset + (start - whole.host.begin);
  }
}

void append_sections(const record& walked, std::span<const bucket_layout> all, layout& output) {
  for (std::size_t section = 0; section != bucket_layout::sections; ++section) {
    if (section == section_of(placement::down)) output.zeroed_from = output.bytes;
    for (const bucket_layout& bucket : all) {
      output.bases[bucket.first_base + section] =
          output.append(after_gap(bucket.section_bytes[section], output.gap), bucket.alignment);
    }
  }
  if (std::ranges::any_of(all, &bucket_layout::mixes_outputs)) output.zeroed_from = 0;
  append_in_visiting_order(walked, placement::scratch, output);
}

std::size_t count_scratch_arrays(const record& walked) {
  std::size_t count = 0;
  for (const block& in : walked.blocks) {
    if (in.section_bytes[section_of(placement::scratch)] == 0) continue;
    count += static_cast<std::size_t>(std::ranges::count(in.edges, placement::scratch, &edge::how));
  }
  return count;
}

}  // namespace

void merge(const record& walked, team& workers, layout& output, const fixed_offsets& fixed) {
  output.merged = true;
  output.gap = walked.has_links ? 1 : 0;
  reserve_places(walked, output);
  std::vector<std::uint8_t> has_followers(walked.blocks.size());
  const buckets<range_item> items(
      workers, walked.blocks.size(),
      [&](std::size_t id) { return walked.blocks[id].edges.size() + walked.blocks[id].slices.size(); },
      [&](std::size_t id, growing_array<range_item>& found) {
        has_followers[id] = add_range_items(walked, static_cast<block_id>(id), output, found) ? 1 : 0;
      },
      [&](std::size_t id, std::size_t index) { return sample_key(walked.blocks[id], index); });

  const std::size_t first_base = walked.blocks.size() * section_count;
  std::vector<bucket_layout> all = survey(items, first_base, workers);
  const empty_arrays empties(walked);
  items.for_each_sorted(
      [&](std::size_t i, std::span<range_item> sorted) { sweep(walked, sorted, empties, fixed, all[i], output); });
  workers.for_each(
      walked.blocks.size(),
      [&](std::size_t id) {
        if (has_followers[id] != 0) place_followers(walked, static_cast<block_id>(id), output);
      },
      walked.edge_count / tuned.thread_edges);

  output.bases.resize(first_base + (all.size() * bucket_layout::base_count));
  append_crossing_regions(all, fixed, output);
  if (!fixed) append_sections(walked, all, output);

  std::vector<interval> disputed = walked.relisted;
  output.arrays += count_scratch_arrays(walked);
  for (const bucket_layout& bucket : all) {
    output.arrays += bucket.regions;
    disputed.insert(disputed.end(), bucket.disputed.begin(), bucket.disputed.end());
  }
  for (std::size_t list = 0; list <= bucket_layout::sections; ++list) {
    for (const bucket_layout& bucket : all)
      output.payload.insert(output.payload.end(), bucket.payload[list].begin(), bucket.payload[list].end());
  }
  output.disputed = !disputed.empty();
  if (output.disputed) settle_disputes(walked, std::move(disputed), workers, output);
}

}  // namespace ferry::detail
