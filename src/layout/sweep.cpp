#include "layout/sweep.hpp"

#include "describe/pointer_faults.hpp"
#include "layout/piece_writer.hpp"
#include "support/prefetch.hpp"

namespace ferry::detail {
namespace {

/// For a pointer into nothing that is copied.
place place_dangling(const record& walked, const layout& placed, const range_item& item, const empty_arrays& empties,
                     const fixed_offsets& fixed) {
  if (empties.has_one_at(item.begin())) {
    const std::optional<std::size_t> offset = fixed ? fixed(item.begin()) : std::nullopt;
    return offset ? place::at(0, *offset) : layout::undisputed;
  }
  const auto id = static_cast<std::size_t>(std::ranges::upper_bound(placed.first_place, item.place_index) -
                                           placed.first_place.begin() - 1);
  const block& in = walked.blocks[id];
  const edge& link = in.edges[item.place_index - placed.first_place[id]];
  throw explain_dangling_link(link.target(), in.site_of(link).where, in.element_of(link));
}

class sweeper {
 public:
  sweeper(const fixed_offsets& fixed, bucket_layout& bucket, layout& output)
      : fixed_(&fixed),
        bucket_(&bucket),
        places_(output.places),
        gap_(output.gap),
        reach_(bucket.before),
        writers_{piece_writer(flow::up, output.memory, bucket.payload[0]),
                 piece_writer(flow::both, output.memory, bucket.payload[1]),
                 piece_writer(flow::up, output.memory, bucket.payload[2]),
                 piece_writer(flow::down, output.memory, bucket.payload[3]),
                 piece_writer(flow::down, output.memory, bucket.payload[4])} {}

  void place_crossing(const region& found, std::span<const range_item> items, std::size_t base) {
    place_mixed(found, items, place::at(bucket_->first_base + base, 0));
  }

  void place_inner(const region& found, std::span<const range_item> items) {
    const std::size_t section = section_of(found.mixed ? placement::holders : payload_placement(found.moves));
    std::size_t& cursor = bucket_->section_bytes[section];
    const std::size_t offset =
        *fixed_ ? (*fixed_)(found.host.begin).value_or(0) : found.offset_from(after_gap(cursor, gap_));
    const place first = place::at(bucket_->first_base + section, offset);
    if (found.mixed) {
      place_mixed(found, items, first);
    } else {
      for (const range_item& item : items) places_[item.place_index] = first + (item.begin() - found.host.begin);
      writers_[section].add(found.host, first, *fixed_ ? 0 : offset - cursor);
    }
    cursor = offset + found.host.size();
    bucket_->alignment = std::max(bucket_->alignment, found.alignment);
    ++bucket_->regions;
  }

  /// The quick case: a row of short arrays that travel both ways and each stand alone. Returns the first that does not.
  std::size_t place_lone(std::span<const range_item> items, std::size_t first) {
    if (*fixed_) return first;
    constexpr std::size_t section = section_of(placement::both);
    const place base = place::at(bucket_->first_base + section, 0);
    std::size_t cursor = bucket_->section_bytes[section];
    std::size_t at = first;
    for (; at + 1 < items.size(); ++at) {
      const range_item item = items[at];
      const interval host{item.begin(), item.begin() + item.low_bytes};
      if (!item.is_plain_and_short() || items[at + 1].begin() <= host.end) break;
      prefetch_place(items, at);
      const std::size_t offset = align_up(after_gap(cursor, gap_), array_alignment);
      places_[item.place_index] = base + offset;
      writers_[section].add(host, base + offset, offset - cursor);
      cursor = offset + host.size();
    }
    bucket_->section_bytes[section] = cursor;
    bucket_->regions += at - first;
    return at;
  }

  /// Places are in visiting order, which may be any order here.
  void prefetch_place(std::span<const range_item> items, std::size_t index) const {
    __builtin_prefetch(&places_[items[std::min(index + prefetch_distance, items.size() - 1)].place_index], 1);
  }

  void finish() {
    for (piece_writer& writer : writers_) writer.flush();
  }

 private:
  /// Each payload byte is sent, and fetched, by the first array that asks for it. Slices travel with their blocks.
  void place_mixed(const region& found, std::span<const range_item> items, place first) {
    for (const range_item& item : items) {
      places_[item.place_index] = first + (item.begin() - found.host.begin);
      if (item.is() == range_item::nature::slice) {
        dispute(item, std::max(reach_.slices, reach_.payload));
        reach_.slices = std::max(reach_.slices, item.end());
      } else if (item.is() == range_item::nature::payload) {
        dispute(item, reach_.slices);
        const auto add_rest = [&](piece_writer& writer, address reach) {
          const address from = std::max(reach, item.begin());
          if (from < item.end()) writer.add({from, item.end()}, first + (from - found.host.begin), 0);
        };
        if (includes(item.moves(), flow::up)) add_rest(writers_.front(), reach_.up);
        if (includes(item.moves(), flow::down)) add_rest(writers_.back(), reach_.down);
        if (item.moves() == flow::down) bucket_->mixes_outputs = true;
        reach_.add(item);
      }
    }
  }

  void dispute(const range_item& item, address reach) {
    if (item.begin() < reach) bucket_->disputed.push_back({item.begin(), std::min(item.end(), reach)});
  }

  const fixed_offsets* fixed_;
  bucket_layout* bucket_;
  std::span<place> places_;
  std::size_t gap_;
  reaches reach_;
  std::array<piece_writer, bucket_layout::sections + 1> writers_;
};

}  // namespace

void sweep(const record& walked, std::span<const range_item> items, const empty_arrays& empties,
           const fixed_offsets& fixed, bucket_layout& bucket, layout& output) {
  sweeper placer(fixed, bucket, output);
  for (std::size_t first = 0, end = 0; first != items.size(); first = end) {
    if (first != 0) first = end = placer.place_lone(items, first);
    placer.prefetch_place(items, first);
    const address begin = items[first].begin();
    const bool continues = first == 0 && begin <= bucket.before.arrays;
    if (!continues && items[first].is() == range_item::nature::pointer) {
      output.places[items[first].place_index] = place_dangling(walked, output, items[first], empties, fixed);
      end = first + 1;
      continue;
    }
    region found{.host = {begin, continues ? bucket.before.arrays : begin}};
    for (; end != items.size() && items[end].begin() <= found.host.end; ++end) found.add(items[end]);

    const std::span<const range_item> members = items.subspan(first, end - first);
    if (continues) {
      bucket.head = found;
      placer.place_crossing(found, members, bucket_layout::head_base);
    } else if (end == items.size() && bucket.next_start <= found.host.end) {
      bucket.tail = found;
      placer.place_crossing(found, members, bucket_layout::tail_base);
    } else {
      placer.place_inner(found, members);
    }
  }
  placer.finish();
}

}  // namespace ferry::detail
