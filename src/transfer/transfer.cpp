#include "transfer/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "support/trace.hpp"
#include "support/tuning.hpp"
#include "transfer/copier.hpp"
#include "transfer/holders.hpp"
#include "transfer/payload.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {
namespace {

/// A request is one section of one block, or else one of the merged layout's lists or bundles.
constexpr std::uint8_t pieces_kind = section_count;
constexpr std::uint8_t first_bundle_kind = pieces_kind + 1;

/// Whether most arrays are short and in no order.
bool is_scattered(const plan& whole) {
  constexpr std::size_t short_array_bytes = 256;
  if (whole.placed.is_merged() || whole.placed.bytes > whole.walked.edge_count * short_array_bytes) return false;
  const auto unordered = std::ranges::count_if(whole.walked.blocks, &block_summary::is_scattered);
  return static_cast<std::size_t>(unordered) * 2 > whole.walked.blocks.size();
}

class plan_stager final : public stager {
 public:
  plan_stager(const plan& whole, packing way, bool updates_baseline = true)
      : plan_(&whole), way_(way), updates_baseline_(updates_baseline) {}
  plan_stager(const plan_stager&) = delete;
  plan_stager& operator=(const plan_stager&) = delete;
  ~plan_stager() = default;

  void add_holders(std::span<const block_id> blocks) {
    for (const block_id id : blocks) {
      const block_summary& in = plan_->walked.blocks[id];
      if (in.strip.size() != 0 && (way_ == packing::pack || std::ranges::any_of(in.kinds, &slice_kind::pulled)))
        requests_.push_back(holders_request(in));
    }
    order_by_address(*plan_, requests_);
  }

  void add_payload(std::span<const block_id> blocks) {
    for (const placement section : {placement::both, way_ == packing::pack ? placement::up : placement::down}) {
      if (plan_->placed.is_merged()) {
        add_bundles(section);
      } else {
        add_section(section, blocks);
      }
    }
    for (std::size_t i = 0; i != plan_->placed.pieces.size(); ++i) {
      const piece_list& list = plan_->placed.pieces[i];
      requests_.push_back({{0, list.staged_bytes}, i, list.pieces.size(), pieces_kind});
    }
  }

  void add(const array_moves* more) {
    if (more == nullptr || more->requests().empty()) return;
    more_ = more;
    requests_.insert(requests_.end(), more->requests().begin(), more->requests().end());
  }

  void ship(channel& bus, team& workers, const std::function<void()>& before_first = {}) {
    constexpr std::size_t edge_effort = 32;
    if (way_ == packing::pack && plan_->placed.bytes >= 4 * tuned.load_bytes)
      way_ = packing_for(workers, is_scattered(*plan_));
    staging_hints hints = hints_for(*plan_);
    hints.effort = plan_->walked.edge_count * edge_effort;
    hints.scratch = way_ == packing::stream;
    hints.scattered = hints.scattered || more_ != nullptr;
    if (before_first) hints.before_first = &before_first;
    (way_ == packing::unpack ? fetch : send)(bus, workers, requests_, *this, hints);
  }

  void locate(const request& part, std::size_t staged, extent_list& extents, workbench& own) const override {
    const auto id = static_cast<block_id>(part.index);
    // Fetching too much does no harm, and a lone block in visiting order has only padding between its requests.
    const bool bridge = way_ == packing::unpack || (plan_->walked.blocks.size() == 1 && !plan_->placed.is_merged());
    if (part.kind == array_moves::request_kind) {
      more_->locate(part, staged, extents, own);
    } else if (part.kind == section_of(placement::holders)) {
      locate_holders(*plan_, id, own.reader.slices(plan_->walked, id), part.bytes, staged, bridge, extents);
    } else if (part.kind == pieces_kind) {
      const piece_list& list = plan_->placed.pieces[part.index];
      locate_pieces(plan_->placed.map->tiles()[list.in_tile], list, part.bytes, staged, plan_->origin, way_,
                    bridge && !plan_->placed.is_spread, extents);
    } else {
      const address base =
          part.kind >= first_bundle_kind ? plan_->origin : plan_->base(id, static_cast<placement>(part.kind));
      extents.add(base + part.bytes.begin, staged, part.bytes.size(), bridge || part.after_padding);
    }
  }

  void handle(const request& part, std::byte* staged, workbench& own) override {
    const auto id = static_cast<block_id>(part.index);
    const layout& placed = plan_->placed;
    if (part.kind == array_moves::request_kind) {
      more_->copy(part, staged, way_);
    } else if (part.kind >= first_bundle_kind) {
      const bundle& arrays = placed.bundles[part.kind - first_bundle_kind][part.index];
      move_bundle(placed.map->tiles()[arrays.in_tile], arrays, part.bytes, staged, way_);
    } else if (part.kind == pieces_kind) {
      const piece_list& list = placed.pieces[part.index];
      move_pieces(placed.map->tiles()[list.in_tile], list, part.bytes, staged, way_);
    } else if (part.kind != section_of(placement::holders)) {
      move_section(plan_->walked.blocks[id], own.reader.edges(plan_->walked, id), static_cast<placement>(part.kind),
                   part.bytes, staged, way_);
    } else if (way_ == packing::unpack) {
      unpack_holders(own.reader.read(plan_->walked, id), part.bytes, staged);
      if (updates_baseline_) plan_->baseline.take(id, part.bytes, staged);
    } else {
      pack_holders(*plan_, own.reader.read(plan_->walked, id), part.bytes, staged,
                   way_ == packing::stream ? own.scratch.data() : nullptr);
    }
  }

 private:
  void add_section(placement section, std::span<const block_id> blocks) {
    const auto kind = static_cast<std::uint8_t>(section);
    const std::size_t first = requests_.size();
    for (const block_id id : blocks) {
      if (const std::size_t bytes = plan_->walked.blocks[id].section_bytes[kind]; bytes != 0)
        requests_.push_back({.bytes = {0, bytes}, .index = id, .most_extents = 1, .kind = kind});
    }
    const std::span added = std::span(requests_).subspan(first);
    const auto base = [&](const request& one) { return plan_->base(static_cast<block_id>(one.index), section); };
    if (!std::ranges::is_sorted(added, {}, base)) std::ranges::sort(added, {}, base);
    // Each starts at a multiple of 256, so no other fits between two that are as near on the device as in staging.
    for (std::size_t i = 1; i < added.size(); ++i) added[i].after_padding = true;
  }

  void add_bundles(placement section) {
    const std::vector<bundle>& all = plan_->placed.bundles[section_of(section)];
    const auto kind = static_cast<std::uint8_t>(first_bundle_kind + section_of(section));
    for (std::size_t i = 0; i != all.size(); ++i)
      requests_.push_back(
          {.bytes = all[i].offsets, .index = i, .most_extents = 1, .kind = kind, .after_padding = i != 0});
  }

  const plan* plan_;
  packing way_;
  bool updates_baseline_;
  const array_moves* more_ = nullptr;
  std::vector<request> requests_;
};

}  // namespace

packing packing_for(const team& workers, bool scattered) {
  constexpr int threads_that_fill_the_link = 4;
  return workers.size() >= threads_that_fill_the_link && !scattered ? packing::stream : packing::pack;
}

void send_values(const plan& whole, const send_choice& wanted, channel& bus, team& workers) {
  const trace phase("send");
  plan_stager contents(whole, packing::pack);
  contents.add_holders(wanted.holders);
  contents.add_payload(wanted.payload);
  contents.add(wanted.more);
  contents.ship(bus, workers, wanted.before_first);
}

void fetch_values(const plan& whole, const fetch_choice& wanted, channel& bus, team& workers) {
  const trace phase("fetch");
  plan_stager contents(whole, packing::unpack, wanted.updates_baseline);
  contents.add_holders(wanted.holders);
  if (wanted.payload) contents.add_payload(whole.walked.all_blocks());
  contents.add(wanted.more);
  contents.ship(bus, workers);
}

}  // namespace ferry::detail
