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
  made.quick_object = holders && type.size < long_array_bytes && made.as->moves == flow::both;
  made.array_head = edge::head_for(holders ? placement::holders : payload_placement(made.as->moves), made.index);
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
  if (as.does == role::verb::array && call.each == nullptr) prepare_quick_ways(made);
  return made;
}

std::span<hole> find_holes(const block& walked, storage& memory) {
  const auto skips = [](const site& used) { return used.as != nullptr && used.as->does == role::verb::skip; };
  if (std::ranges::none_of(walked.sites, skips)) return {};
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
  constexpr std::size_t long_way = 32;
  edges_.start(output_->whole.memory, blocks_in_a_row_ >= long_way);
  slices_.start(output_->whole.memory, blocks_in_a_row_ >= long_way);
  kinds_.clear();
  nested_.clear();
  repeats_.clear();
  sources_.clear();

  sites_.clear();
  sites_.push_back({});  // Matches no call, and gives the first call a site to follow.
  expected_ = sites_.begin();
  last_kind_ = {};
  holders_cursor_ = holders_end_ = 0;
  image_ = {};

  const std::scoped_lock lock(output_->mutex);
  blocks_in_a_row_ = output_->whole.blocks.size() == id_ + 1 ? blocks_in_a_row_ + 1 : 0;
  id_ = static_cast<block_id>(output_->whole.blocks.size());
  owner_ = owner.value_or(id_);
  holders_base_ = place::at(base_of(id_, placement::holders), 0);
  output_->whole.blocks.emplace_back();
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
  made.edges = edges_.span();
  made.sites = sites_.span();
  made.image = image_;

  made.owner = owner_;
  for (const site& used : made.sites) made.alignment = std::max(made.alignment, used.alignment);
  if (!finish_block(made, id_, *residences_, runs_)) output_->note_sharing();

  storage& memory = output_->whole.memory;
  made.edges = edges_.finish(memory);
  made.sites = memory.keep(made.sites);
  made.slices = slices_.finish(memory);
  made.kinds = memory.keep(kinds_.span());
  made.nested = memory.keep(nested_.span());
  made.repeats = memory.keep(repeats_.span());
  made.runs = memory.keep(made.runs);
  made.sources = memory.keep(sources_.span());
  made.holes = find_holes(made, memory);
  tie_empty_arrays_to_links(made);
  const std::scoped_lock lock(output_->mutex);
  output_->whole.blocks[id_] = made;
  output_->whole.edge_count += made.edges.size();
}

bool block_builder::add_elements(const pending& work, bool continued) {
  const std::size_t bytes = work.count * work.type->size;
  const slice_kind kind{work.type, work.pulled};
  const bool first = image_.end == 0;
  const bool follows = !first && next_origin_ + work.padding == work.origin;
  const bool extends = continued && follows && work.padding == 0 && last_kind_ == kind && next_host_ == work.host;
  // Objects that may be bases keep a slice each, by which `pull` knows them from an array.
  const bool may_be_bases = work.type->data_size != work.type->size &&
                            (work.count == 1 || (extends && last_slice().bytes == work.type->size));
  if (extends && !may_be_bases) {
    slices_.back().bytes += static_cast<std::uint32_t>(bytes);
    note_end(work, bytes, image_.end + bytes);
    return false;
  }

  // The image is aligned like the device, so that neighbours go in one copy and descriptions can run on it.
  const std::size_t alignment =
      first ? long_array_alignment : std::clamp(work.type->alignment, array_alignment, long_array_alignment);
  const std::size_t gap = (work.origin.offset() - image_.end) & (alignment - 1);
  const bool adjoins = follows && work.padding < long_array_alignment && (work.padding & (alignment - 1)) == gap;
  const std::size_t image = image_.end + (adjoins ? work.padding : gap);
  if (first) image_.begin = image;
  if (image + bytes >= edge::no_slot) [[unlikely]] {
    throw fault{errc::bad_count,
                work.host,
                {},
                type_name(*work.type->id) + " has a description, and is 4 GiB or more",
                "Hold its large arrays by pointer"};
  }
  choose_kind(kind);
  append_slice(work, bytes, image, adjoins);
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
