#include "transfer/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "support/trace.hpp"
#include "support/tuning.hpp"
#include "transfer/copier.hpp"
#include "transfer/holders.hpp"
#include "transfer/shipment.hpp"

namespace ferry::detail {
namespace {

/// A parcel is one section of one block, or else one of the merged layout's lists.
constexpr std::uint8_t list_kind = section_count;

/// Whether most arrays are short and in no order. Reading them takes all the misses that a core can have in flight, and
/// streamed writes would compete for those.
bool is_scattered(const plan& whole) {
  constexpr std::size_t short_array_bytes = 256;
  if (whole.placed.merged || whole.placed.bytes > whole.walked.edge_count * short_array_bytes) return false;
  const auto unordered = std::ranges::count_if(
      whole.walked.blocks, [](const block& in) { return !std::ranges::all_of(in.runs, &run::disjoint); });
  return static_cast<std::size_t>(unordered) * 2 > whole.walked.blocks.size();
}

bool may_list_base(const site& from) {
  const element_type* const type = from.as != nullptr ? from.as->type : nullptr;
  return type != nullptr && type->describe == nullptr && from.lone_bytes != type->size;
}

class plan_cargo final : public cargo {
 public:
  plan_cargo(const plan& whole, packing way, bool updates_baseline = true)
      : plan_(&whole), way_(way), updates_baseline_(updates_baseline) {}
  plan_cargo(const plan_cargo&) = delete;
  plan_cargo& operator=(const plan_cargo&) = delete;
  ~plan_cargo() = default;

  void add_holders(std::span<const block_id> blocks) {
    for (const block_id id : blocks) {
      const block& in = plan_->walked.blocks[id];
      if (in.image.size() != 0 && (way_ == packing::pack || std::ranges::any_of(in.kinds, &slice_kind::pulled)))
        parcels_.push_back({in.image, id, in.slices.size(), section_of(placement::holders)});
    }
    order_by_address(*plan_, parcels_);
  }

  void add_payload() {
    const flow direction = way_ == packing::pack ? flow::up : flow::down;
    if (!plan_->placed.merged) {
      add_section(placement::both);
      add_section(payload_placement(direction));
    }
    for (std::size_t i = 0; i != plan_->placed.payload.size(); ++i) {
      const piece_list& list = plan_->placed.payload[i];
      if (!includes(list.moves, direction)) continue;
      const std::size_t phase = start_of(list, list.pieces.front()) % staging_buffer::alignment;
      parcels_.push_back({{phase, phase + list.staged_bytes}, i, list.pieces.size(), list_kind, false});
    }
  }

  void ship(channel& link, team& workers) {
    constexpr std::size_t edge_effort = 32;
    constexpr int threads_that_fill_the_link = 4;
    if (way_ == packing::pack && plan_->placed.bytes >= 4 * tuned.load_bytes &&
        workers.size() >= threads_that_fill_the_link && !is_scattered(*plan_))
      way_ = packing::stream;
    (way_ == packing::unpack ? fetch : send)(link, workers, parcels_, *this,
                                             {plan_->walked.edge_count * edge_effort, way_ == packing::stream});
  }

  void locate(const parcel& part, std::size_t staged, extent_list& extents) const override {
    const auto id = static_cast<block_id>(part.index);
    // Fetching too much does no harm, and a lone block in visiting order has only padding between its parcels.
    const bool bridge = way_ == packing::unpack || (plan_->walked.blocks.size() == 1 && !plan_->placed.merged);
    if (part.kind == section_of(placement::holders)) {
      locate_holders(*plan_, id, part.bytes, staged, bridge, extents);
    } else if (part.kind == list_kind) {
      const piece_list& list = plan_->placed.payload[part.index];
      for (const piece& one : list.pieces) {
        extents.add(start_of(list, one), staged, one.padding() + one.bytes(), way_ == packing::unpack);
        staged += one.padding() + one.bytes();
      }
    } else {
      const auto section = static_cast<placement>(part.kind);
      const bool after_padding = id != first_block_[part.kind];
      extents.add(plan_->placed.bases[base_of(id, section)] + part.bytes.begin, staged, part.bytes.size(),
                  bridge || after_padding);
    }
  }

  void handle(const parcel& part, std::byte* staged, std::byte* scratch) override {
    const auto id = static_cast<block_id>(part.index);
    if (part.kind == list_kind) {
      move_list(plan_->placed.payload[part.index], staged);
    } else if (part.kind != section_of(placement::holders)) {
      move_section(plan_->walked.blocks[id], static_cast<placement>(part.kind), part.bytes, staged);
    } else {
      move_holders(id, part.bytes, staged, scratch);
    }
  }

 private:
  [[nodiscard]] address start_of(const piece_list& list, const piece& one) const {
    return plan_->placed.bases[list.base] + one.offset() - one.padding();
  }

  void add_section(placement section) {
    const std::vector<block>& blocks = plan_->walked.blocks;
    const auto kind = static_cast<std::uint8_t>(section);
    const std::size_t first = parcels_.size();
    for (std::size_t id = 0; id != blocks.size(); ++id) {
      if (const std::size_t bytes = blocks[id].section_bytes[kind]; bytes != 0)
        parcels_.push_back({{0, bytes}, id, 1, kind});
    }
    if (parcels_.size() != first) first_block_[kind] = parcels_[first].index;
  }

  void move_holders(block_id id, interval window, std::byte* staged, std::byte* scratch) const {
    std::byte* const image = way_ == packing::stream ? scratch : staged;
    if (way_ == packing::unpack) {
      unpack_holders(plan_->walked.blocks[id], window, image);
      if (updates_baseline_) plan_->baseline.take(id, window, image);
    } else {
      pack_holders(*plan_, id, window, image);
    }
    if (way_ == packing::stream)
      copy_arrays(way_, staged, [&](auto& copier) { copier.copy(address_of(scratch), staged, window.size()); });
  }

  /// The rare kind of section: some of its arrays are one object, whose padding is not its own.
  static void unpack_with_lone_bases(const block& in, placement section, interval window, const std::byte* staged) {
    address cursor = 0;
    for (const edge& listed : in.edges) {
      if (listed.how() != section) continue;
      const address first = take_room(cursor, listed, in.sites.data()).begin;
      const interval part = clip({first, first + in.own_bytes(listed)}, window);
      if (part.size() != 0)
        std::memcpy(bytes_at(listed.target() + (part.begin - first)), staged + (part.begin - window.begin),
                    part.size());
    }
  }

  void move_list(const piece_list& list, std::byte* staged) const {
    copy_arrays(way_, staged, [pieces = list.pieces, staged](auto& copier) {
      std::byte* next = staged;
      for (std::size_t i = 0; i != pieces.size(); ++i) {
        if (i + prefetch_distance < pieces.size())
          prefetch_array(pieces[i + prefetch_distance].host(), pieces[i + prefetch_distance].bytes());
        const piece one = pieces[i];
        copier.copy(one.host(), next + one.padding(), one.bytes());
        next += one.padding() + one.bytes();
      }
    });
  }

  void move_section(const block& in, placement section, interval window, std::byte* staged) const {
    if (way_ == packing::unpack && std::ranges::any_of(in.sites, may_list_base)) {
      unpack_with_lone_bases(in, section, window, staged);
      return;
    }
    copy_arrays(way_, staged, [=, edges = in.edges, sites = in.sites.data()](auto& copier) {
      const edge* const end = edges.data() + edges.size();
      const edge* at = edges.data();
      address cursor = 0;
      const auto copy_clipped = [&] {
        const interval room = take_room(cursor, *at, sites);
        const interval part = clip(room, window);
        if (part.size() != 0)
          copier.copy(at->target() + (part.begin - room.begin), staged + (part.begin - window.begin), part.size());
      };
      for (; at != end && cursor < window.begin; ++at) {
        if (at->how() == section) copy_clipped();
      }
      // Most arrays are short, and so far from the window's end that they need no clipping.
      std::byte* const origin = staged - window.begin;
      const address safe_end = window.end - std::min(window.end, long_array_bytes);

      const edge* const last_with_lookahead = end - std::min(edges.size(), prefetch_distance);
      for (; at != end; ++at) {
        const edge& ahead = at < last_with_lookahead ? at[prefetch_distance] : *at;
        // Prefetching a null or garbage pointer would cost a walk of the page tables.
        const address wanted = -static_cast<address>(ahead.how() == section);
        prefetch_array((ahead.target() & wanted) | (address_of(at) & ~wanted), ahead.low_bytes() & wanted);
        prefetch_line(address_of(at) + prefetch_bytes);
        const edge listed = *at;
        if (listed.how() != section) continue;
        if (listed.is_short() && cursor < safe_end) [[likely]] {
          copier.copy(listed.target(), origin + cursor, listed.low_bytes());
          cursor += listed.short_room();
        } else if (cursor < window.end) {
          copy_clipped();
        } else {
          break;
        }
      }
    });
  }

  const plan* plan_;
  packing way_;
  bool updates_baseline_;

  std::vector<parcel> parcels_;
  std::array<std::size_t, section_count> first_block_ = {};
};

}  // namespace

void send_values(const plan& whole, channel& link, team& workers) {
  const trace phase("send");
  plan_cargo contents(whole, packing::pack);
  contents.add_holders(whole.walked.all_blocks());
  contents.add_payload();
  contents.ship(link, workers);
}

void fetch_values(const plan& whole, const fetch_choice& wanted, channel& link, team& workers) {
  const trace phase("fetch");
  plan_cargo contents(whole, packing::unpack, wanted.updates_baseline);
  contents.add_holders(wanted.holders);
  if (wanted.payload) contents.add_payload();
  contents.ship(link, workers);
}

}  // namespace ferry::detail
