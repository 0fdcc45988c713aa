#include "walk/block_builder.hpp"

#include <algorithm>

#include "describe/fault.hpp"
#include "walk/empty_arrays.hpp"
#include "walk/finish_block.hpp"

namespace ferry::detail {

namespace {

std::uint32_t size_flags_for(const site& made) {
  constexpr auto word = static_cast<std::int32_t>(sizeof(address));
  const auto is_end_at = [](companion beside, std::int32_t offset) {
    return beside.holds == companion::value::end && beside.offset == offset;
  };
  if (made.lists_growables()) return edge::unusual_slot;
  if (is_end_at(made.companions[0], word) && is_end_at(made.companions[1], 2 * word) && !made.as->may_be_inline)
    return edge::two_ends;
  return made.delta != 0 || made.companions[0].holds != companion::value::none ? edge::unusual_slot : 0;
}

void prepare_quick_ways(site& made) {
  const element_type& type = *made.as->type;
  if (made.high_bytes != 0 || made.alignment > array_alignment || type.size == 0 || type.size >= large_array_bytes)
    return;
  const bool holders = type.describe != nullptr;
  made.element_bytes = static_cast<std::uint32_t>(type.size);
  made.replay_count = large_array_bytes / type.size;
  made.quick_count = holders || made.as->may_be_inline ? 1 : made.replay_count;
  made.array_head = edge::head_for(holders ? placement::lookup : payload_placement(made.as->moves), made.index);
  made.null_head = edge::head_for(placement::null, made.index);
}

site make_site(const listing& call, std::size_t index, std::size_t bytes, std::ptrdiff_t extra) {
  const role& as = *call.as;
  site made{};
  made.as = &as;
  made.where = call.where;
  made.index = static_cast<std::uint16_t>(index);
  made.owned = call.owned;
  made.follower_offset = -index * sizeof(site);
  made.high_bytes = bytes & site::high_bits;
  made.alignment = std::max(as.type != nullptr ? as.type->alignment : 0, array_alignment);
  // A vector's element is nobody's base.
  if (as.type != nullptr)
    made.lone_bytes = as.first_companion.holds == companion::value::none ? as.type->data_size : as.type->size;
  made.extra = extra;
  made.delta = as.does == role::verb::subobject ? extra : 0;
  made.companions = {as.first_companion, as.second_companion};
  if (as.does == role::verb::range) made.companions[0] = {companion::value::end, static_cast<std::int32_t>(extra)};
  made.size_flags = size_flags_for(made);
  made.lists_holders = as.does <= role::verb::rows && (as.type->describe != nullptr || call.each != nullptr);
  made.quick_object = made.lists_holders && call.each == nullptr && block_builder::is_short_object(*as.type);
  if (made.quick_object) made.by_size = size_divisor(as.type->size);
  if (as.does == role::verb::array && call.each == nullptr) prepare_quick_ways(made);
  return made;
}

std::span<hole> find_holes(const block& walked, storage& memory) {
  if (!walked.has_site([](const site& used) { return used.as->does == role::verb::skip; })) return {};
  growing_array<hole> holes;
  for (const edge& listed : walked.edges) {
    if (listed.how() == placement::skip)
      holes.push_back({listed.slot, static_cast<std::uint32_t>(listed.slot + walked.bytes_of(listed))});
  }
  if (!std::ranges::is_sorted(holes, {}, &hole::begin)) std::ranges::sort(holes, {}, &hole::begin);
  std::size_t kept = 0;
  for (const hole one : holes) {
    if (kept != 0 && one.begin <= holes[kept - 1].end) {
      holes[kept - 1].end = std::max(holes[kept - 1].end, one.end);
    } else {
      holes[kept++] = one;
    }
  }
  return memory.keep(holes.span().first(kept));
}

}  // namespace

void block_builder::open(std::optional<block_id> owner) {
  edges_.clear();
  slices_.clear();
  kinds_.clear();
  nested_.clear();
  repeats_.clear();
  sources_.clear();

  sites_.clear();
  sites_.push_back({});  // Matches no call, and gives the first call a site to follow.
  expected_ = sites_.begin();
  last_kind_ = {};
  holders_cursor_ = holders_end_ = holder_arrays_ = 0;
  strip_ = {};

  const std::scoped_lock lock(output_->mutex);
  id_ = static_cast<block_id>(output_->whole.blocks.size());
  owner_ = owner.value_or(id_);
  holders_base_ = place::at(base_of(id_, placement::holders), 0);
  output_->whole.blocks.emplace_back().id = id_;
  open_ = true;
}

void block_builder::close() {
  if (!open_) return;
  open_ = false;

  for (std::size_t i = 0; i != slices_.size(); ++i) {
    // Until now it held the slice's first edge.
    slices_[i].edges_end = i + 1 != slices_.size() ? slices_[i + 1].edges_end : edge_count();
  }
  block made;
  made.id = id_;
  made.owner = owner_;
  made.edges = edges_.span();
  made.slices = slices_.span();
  made.sites = sites_.span();
  made.kinds = kinds_.span();
  made.strip = strip_;
  if (!slices_.empty()) made.last_slice = slices_.back();
  for (const site& used : made.sites) made.alignment = std::max(made.alignment, used.alignment);

  sum_up(made);
  tie_empty_arrays_to_links(made, edges_.span());
  keep(made);

  file(made);
  if (block_listener* const listener = output_->listener) listener->finished(made, output_->shared);
}

/// The pass over the edges is spared where it would find little. A merged layout needs only the scratch arrays' sizes.
/// Nodes have their places already, and seldom lie in the order of visiting.
void block_builder::sum_up(block& made) {
  const bool may_be_apart = !output_->shared.load(std::memory_order_relaxed);
  const bool has_payload = made.has_site(&site::lists_payload);
  const bool has_scratch =
      made.has_site([](const site& from) { return from.as->does == role::verb::scratch || from.lists_growables(); });
  const bool has_many_nodes = !has_payload && 8 * holder_arrays_ >= edges_.size() && is_full();
  hulls_.clear();
  if (has_scratch || (may_be_apart && !has_many_nodes)) {
    if (!finish_block(made, hulls_)) output_->note_sharing();
    return;
  }
  made.section_bytes[section_of(placement::holders)] = holders_cursor_;
  made.arrays = has_payload ? edges_.size() : holder_arrays_;
  made.is_scattered = true;
  if (may_be_apart)
    hulls_.push_back(
        {.bytes = made.host_hull, .in = id_, .edges_begin = 0, .edges_end = edge_count(), .disjoint = false});
}

void block_builder::file(const block_summary& made) {
  const std::scoped_lock lock(output_->mutex);
  record& whole = output_->whole;
  whole.blocks[id_] = made;
  whole.edge_count += edges_.size();
  whole.most_encoded_edges = std::max(whole.most_encoded_edges, made.compact_edges.encoded());
  whole.most_encoded_slices = std::max(whole.most_encoded_slices, made.compact_slices.encoded());
  whole.has_misaligned_holders = whole.has_misaligned_holders || low_bits_ != 0;
  output_->hulls.insert(output_->hulls.end(), hulls_.begin(), hulls_.end());
}

/// Coding takes time, so it is for blocks that would otherwise keep over 32 bytes for each array, as nodes do. A small
/// record is not worth it, and a huge block would not stay in cache when it is decoded.
void block_builder::keep(block& made) {
  constexpr std::size_t bytes_for_array = 32;
  storage& memory = output_->whole.memory;
  const bool is_large =
      made.edges.size_bytes() + made.slices.size_bytes() > made.arrays * bytes_for_array && (id_ >= 4 || is_full());
  const auto compact = [&]<class T>(std::span<const T> items, typename compact_array<T>::encoder& encoder) {
    const bool encodes = is_large && items.size() >= tuned.block_edges / 256 && items.size() <= 4 * tuned.block_edges;
    return encodes ? encoder.encode(items, memory) : compact_array<T>::plain(items, memory);
  };
  made.compact_edges = compact(made.edges, edge_encoder_);
  made.compact_slices = compact(made.slices, slice_encoder_);
  made.sites = memory.keep(made.sites);
  made.kinds = memory.keep(made.kinds);
  made.nested = memory.keep(nested_.span());
  made.repeats = memory.keep(repeats_.span());
  made.sources = memory.keep(sources_.span());
  made.holes = find_holes(made, memory);
}

bool block_builder::add_elements(const pending& work, bool continued) {
  const std::size_t bytes = work.bytes();
  const slice_kind kind = work.kind();
  const bool first = strip_.end == 0;
  const bool follows = !first && next_origin_ + work.padding() == work.origin;
  const bool extends = continued && follows && work.padding() == 0 && last_kind_ == kind && next_host_ == work.host;
  // Objects that may be bases keep a slice each, by which `pull` knows them from an array.
  const bool may_be_bases = work.type->data_size != work.type->size &&
                            (work.count() == 1 || (extends && last_slice().bytes == work.type->size));
  if (extends && !may_be_bases) {
    slices_.back().bytes += static_cast<std::uint32_t>(bytes);
    note_end(work, bytes, strip_.end + bytes);
    return false;
  }

  // The strip is aligned like the device, so that neighbours go in one copy and descriptions can run on it.
  const std::size_t alignment =
      first ? long_array_alignment : std::clamp(work.type->alignment, array_alignment, long_array_alignment);
  const std::size_t gap = (work.origin.offset() - strip_.end) & (alignment - 1);
  const bool adjoins = follows && work.padding() < long_array_alignment && (work.padding() & (alignment - 1)) == gap;
  const std::size_t strip = strip_.end + (adjoins ? work.padding() : gap);
  if (first) strip_.begin = strip;
  if (strip + bytes >= edge::no_slot) [[unlikely]] {
    throw fault{errc::bad_count,
                work.host,
                {},
                type_name(*work.type->id) + " has a description, and is 4 GiB or more",
                "Hold its large arrays by pointer"};
  }
  choose_kind(kind);
  append_slice(work, bytes, strip, adjoins);
  const block_id source = block_of(work.origin);
  if (sources_.empty() || sources_.back() != source) sources_.push_back(source);
  return true;
}

void block_builder::add_argument() {
  choose_kind({});
  slices_.push_back({});
}

void block_builder::choose_kind(slice_kind kind) {
  last_kind_ = kind;
  kind_index_ = static_cast<std::size_t>(std::ranges::find(kinds_, kind) - kinds_.begin());
  if (kind_index_ == kinds_.size()) kinds_.push_back(kind);
}

const site& block_builder::search_sites(const listing& call, std::size_t bytes, std::ptrdiff_t extra) {
  const std::size_t expected = expected_->index;
  if (const site& other = sites_[expected_->alternative]; expected != 0 && is_site(other, call, bytes, extra))
    return other;
  const auto index = static_cast<std::size_t>(
      std::ranges::find_if(sites_, [&](const site& known) { return is_site(known, call, bytes, extra); }) -
      sites_.begin());
  if (index == sites_.size()) {
    if (index == most_sites) {
      throw fault{errc::bad_count, address_of(call.slot), call.where,
                  "one description makes thousands of different calls", "List like members in a loop"};
    }
    sites_.push_back(make_site(call, index, bytes, extra));
  }
  const std::size_t last = edges_.empty() ? 0 : edges_.back().site_index();
  sites_[expected].alternative = static_cast<std::uint16_t>(index);
  if (expected == 0) sites_[last].follower_offset = (index - last) * sizeof(site);
  return sites_[index];
}

}  // namespace ferry::detail
