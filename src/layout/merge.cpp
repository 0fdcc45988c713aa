#include "layout/merge.hpp"

#include <algorithm>
#include <vector>

#include "layout/links.hpp"
#include "layout/overlaps.hpp"
#include "layout/tile_layout.hpp"

namespace ferry::detail {
namespace {

/// Puts the tiles' shares together, section by section and in the order of their addresses.
class assembler {
 public:
  assembler(std::span<tile> tiles, std::span<tile_layout> shares, std::size_t gap, layout& output)
      : tiles_(tiles), shares_(shares), gap_(gap), output_(&output) {
    for (std::uint32_t i = 0; i != shares.size(); ++i) {
      const tile_layout& share = shares[i];
      if (share.head) add_edge_region(*share.head, {i, tile_layout::head_base});
      if (share.tail) add_edge_region(*share.tail, {i, tile_layout::tail_base});
      output.arrays += share.inner_regions;
    }
    output.arrays += crossings_.size();
  }

  void append(placement section) {
    auto next = crossings_.begin();
    const auto append_crossing = [&](edge_part start) {
      if (next == crossings_.end() || parts_[next->first_part] != start) return;
      if (next->whole.section() == section) append(*next);
      ++next;
    };
    for (std::uint32_t i = 0; i != tiles_.size(); ++i) {
      append_crossing({i, tile_layout::head_base});
      const std::size_t bytes = shares_[i].section_bytes[section_of(section)];
      const std::size_t offset = output_->append(bytes, shares_[i].alignment);
      set_base(section, {i, static_cast<std::uint32_t>(section), tiles_[i].segments(), {offset, offset + bytes}});
      append_crossing({i, tile_layout::tail_base});
    }
  }

  [[nodiscard]] bool mixes_outputs() const {
    return std::ranges::any_of(shares_, &tile_layout::mixes_outputs) ||
           std::ranges::any_of(crossings_, [](const crossing& one) {
             return one.whole.section() == placement::holders && (one.whole.natures & host_range::down) != 0;
           });
  }

 private:
  struct edge_part {
    std::uint32_t in_tile;
    std::uint32_t base;

    friend bool operator==(edge_part, edge_part) = default;
  };

  /// A region that meets the edge of a tile.
  struct crossing {
    region whole;
    std::size_t first_part;
    std::size_t parts;
  };

  void add_edge_region(const region& found, edge_part part) {
    if (!crossings_.empty() && crossings_.back().whole.host.end == found.host.begin) {
      crossings_.back().whole.add(found);
      ++crossings_.back().parts;
    } else {
      crossings_.push_back({found, parts_.size(), 1});
    }
    parts_.push_back(part);
  }

  void append(const crossing& one) {
    const std::size_t offset = one.whole.offset_from(output_->bytes);
    output_->bytes = offset + one.whole.host.size() + gap_;
    output_->alignment = std::max(output_->alignment, one.whole.alignment);
    for (const auto [i, base] : std::span(parts_).subspan(one.first_part, one.parts)) {
      const std::span<const segment> own =
          base == tile_layout::head_base ? tiles_[i].segments().first(1) : tiles_[i].segments().last(1);
      const std::size_t start = offset + (tiles_[i].from(own.front()).begin - one.whole.host.begin);
      set_base(one.whole.section(), {i, base, own, {start, start + own.front().size()}});
      if (one.whole.section() != placement::holders) drop_pieces(shares_[i].mixed, base);
    }
  }

  /// A region at the edge has proved not to be mixed, and so travels in bundles.
  static void drop_pieces(piece_list& list, std::uint32_t base) {
    const bool in_front = base == tile_layout::head_base;
    while (!list.pieces.empty()) {
      const segment& piece = in_front ? list.pieces.front() : list.pieces.back();
      if (piece.base() != base) return;
      list.staged_bytes -= piece_list::room_of(piece);
      list.pieces = list.pieces.subspan(in_front ? 1 : 0, list.pieces.size() - 1);
    }
  }

  void set_base(placement section, const bundle& placed) {
    tiles_[placed.in_tile].bases[placed.base] = placed.offsets.begin;
    if (section != placement::holders && placed.offsets.size() != 0)
      output_->bundles[section_of(section)].push_back(placed);
  }

  std::span<tile> tiles_;
  std::span<tile_layout> shares_;
  std::size_t gap_;
  layout* output_;
  std::vector<edge_part> parts_;
  std::vector<crossing> crossings_;
};

void merge_by(const record& walked, host_ranges& ranges, const tile_planner::rules& given,
              const std::function<void()>& rule, team& workers, layout& output) {
  struct buffers {
    tile_bins<host_range>::sorter sorter;
    tile_planner planner;
  };
  const auto bins = ranges.all();
  const std::size_t spare_cells = walked.edge_count / 16 / std::max<std::size_t>(bins.size(), 1);
  auto memory = std::make_unique<storage>();
  std::vector<tile> tiles(bins.size());
  std::vector<tile_layout> shares(bins.size());
  workers.for_each_with<buffers>(
      bins.size(),
      [&](std::size_t i, buffers& own) {
        shares[i] = own.planner.plan(bins[i].tile, own.sorter.sort(bins[i]), given, *memory);
        tiles[i] = tile(bins[i].tile, own.planner.segments(), given.gap, spare_cells, *memory);
      },
      ranges.threads());

  output.bases.resize(walked.blocks.size() * section_count);
  assembler whole(tiles, shares, given.gap, output);
  if (given.fixed == nullptr) {
    for (const placement section : {placement::holders, placement::both, placement::up}) whole.append(section);
    output.zeroed_from = whole.mixes_outputs() ? 0 : output.bytes;
    whole.append(placement::down);
    append_in_visiting_order(walked, placement::scratch, output);
  }
  for (const block_summary& in : walked.blocks) output.arrays += in.scratch_arrays;
  output.map = std::make_unique<address_map>(std::move(tiles), std::move(memory));
  output.rulings.resize(walked.blocks.size());

  std::vector<interval> overlapping = walked.relisted;
  for (std::uint32_t i = 0; i != shares.size(); ++i) {
    shares[i].mixed.in_tile = i;
    if (!shares[i].mixed.pieces.empty()) output.pieces.push_back(shares[i].mixed);
    overlapping.insert(overlapping.end(), shares[i].overlapping.begin(), shares[i].overlapping.end());
  }
  output.gap = given.gap;
  rule();
  output.overlapping = !overlapping.empty();
  if (output.overlapping) reconcile_overlaps(walked, std::move(overlapping), workers, output);
}

}  // namespace

void merge(const record& walked, host_ranges& ranges, const address_lookup& outside, team& workers, layout& output) {
  const auto rule = [&] { check_links(walked, outside, {}, workers, output); };
  merge_by(walked, ranges, {.gap = walked.has_links ? 1U : 0U, .fixed = nullptr, .origin = 0}, rule, workers, output);
}

void merge_in_place(const record& walked, const address_lookup& placed, address origin,
                    const std::function<void()>& rule, team& workers, layout& output) {
  host_ranges ranges(walked, workers);
  merge_by(walked, ranges, {.gap = 0, .fixed = &placed, .origin = origin}, rule, workers, output);
}

}  // namespace ferry::detail
