#include "members/member_plan.hpp"

#include <utility>

#include "describe/anatomy.hpp"
#include "members/chosen_growables.hpp"
#include "members/list_runs.hpp"
#include "members/reach.hpp"
#include "members/selection.hpp"
#include "members/way.hpp"
#include "shape/replica.hpp"
#include "support/intervals.hpp"
#include "support/trace.hpp"

namespace ferry::detail {
namespace {

void add_once(std::vector<block_id>& ascending, block_id id) {
  const auto next = std::ranges::lower_bound(ascending, id);
  if (next == ascending.end() || *next != id) ascending.insert(next, id);
}

/// An element that a site leads to, or 0 if all its arrays are empty.
address first_listed(const block& in, const site& from) {
  const auto found = std::ranges::find_if(
      in.edges, [&](const edge& listed) { return listed.site_index() == from.index && takes_room(listed.how()); });
  return found != in.edges.end() ? in.element_of(*found) : 0;
}

}  // namespace

member_plan::member_plan(const transfer_job& job, std::span<const member_key> chosen, flow direction, bool guarded)
    : walked_(&job.whole.walked), finder_(chosen), direction_(direction), blocks_(walked_->blocks.size()) {
  const trace phase("find members");
  look_at_types();
  const way_finder ways(*walked_, job.workers);
  ways.mark(way_types_, blocks_);
  check_host_shape(job.whole, job.roots, job.workers, *this, guarded);

  std::vector<revealed_members> found = search(job, {});
  std::vector<selection> selected(blocks_.size());
  job.workers.for_each(blocks_.size(), [&](std::size_t id) {
    selected[id] = selection(walked_->decoded()[id], finder_, std::move(found[id].members));
  });
  follow_pointers(*walked_, job.workers, selected, blocks_);
  choose_growables(job.whole, job.workers, selected, blocks_);
  if (std::ranges::any_of(blocks_, [](const member_block& marks) { return !marks.reaching.empty(); })) {
    for (const selection& one : selected) way_types_.merge(one.types());
    ways.mark(way_types_, blocks_);
    check_host_shape(job.whole, job.roots, job.workers, *this, guarded);
  }
  list_runs({job.whole, job.reads(), finder_, direction, selected, found}, job.workers, blocks_);
  find_sensitive(job);
  reads_version_ = job.reads().version();

  for (revealed_members& in_block : found) {
    std::vector<interval>& bytes = revealed_bytes_.emplace_back();
    for (const revealed_object& one : in_block.objects) bytes.push_back(one.host);
    join_meeting(bytes);
    revealed_.push_back(std::move(in_block.objects));
  }
}

void member_plan::find_blocks_to_search() {
  const auto may_hold_more = [&](slice_kind kind) {
    return kind.type != nullptr && finder_.in(*kind.type).may_hold_more;
  };
  for (const block& in : walked_->decoded()) {
    if (std::ranges::any_of(in.kinds, may_hold_more)) add_once(searched_, in.owner);
  }
}

/// The members' own classes count even if the copy has none, since the host may have added some.
void member_plan::look_at_types() {
  for (const member_key& key : finder_.chosen()) way_types_.insert(*key.owner->id);
  find_blocks_to_search();
  bool any_seen = false;
  std::pair<const element_type*, address> plain_with_room{};
  for (const block& in : walked_->decoded()) {
    for (const site& from : in.sites) {
      if (from.as == nullptr || !from.as->has_elements()) continue;
      const type_survey& seen = finder_.in(*from.as->type);
      if (!seen.is_blank()) way_types_.insert(*from.as->type->id);
      any_seen = any_seen || !seen.occurrences.empty();
      if (seen.variant == nullptr && (seen.plain == nullptr || plain_with_room.first != nullptr)) continue;
      const address element = first_listed(in, from);
      if (element == 0 && in.id != 0) continue;
      require_no_variant(seen, element);
      plain_with_room = {seen.plain, element};
    }
  }
  // To declare a class plain is to say that it is only bytes. But if the members are nowhere else, they must be there.
  if (!any_seen && searched_.empty() && plain_with_room.first != nullptr)
    throw_unseen(*plain_with_room.first, *finder_.chosen().front().owner, plain_with_room.second);
}

std::vector<revealed_members> member_plan::search(const transfer_job& job, const element_source& device) const {
  const element_source source = [&](const block& in, const slice& held) -> const std::byte* {
    if (!is_live(in, held)) return nullptr;
    return device ? device(in, held) : bytes_at(held.host);
  };
  return search_members(*walked_, finder_, searched_, source, device ? replica_mode(job.reads()) : replay_mode{},
                        job.roots, job.workers);
}

address member_plan::find_surprise(const transfer_job& job, const element_source& device) const {
  if (searched_.empty()) return 0;
  const std::vector<revealed_members> found = search(job, device);
  for (std::size_t id = 0; id != found.size(); ++id) {
    const auto needs_in_place = [&](slice_kind kind) { return job.reads().needs_in_place(kind.type); };
    if (device && std::ranges::any_of(walked_->decoded()[id].kinds, needs_in_place)) continue;
    const auto [now, then] = std::ranges::mismatch(found[id].objects, revealed_[id]);
    if (now != found[id].objects.end())
      return then != revealed_[id].end() ? std::min(now->host.begin, then->host.begin) : now->host.begin;
    if (then != revealed_[id].end()) return then->host.begin;
  }
  return 0;
}

void member_plan::find_sensitive(const transfer_job& job) {
  const bool aliases = job.whole.placed.overlapping || job.reads().reads_everything();
  for (const block& in : walked_->decoded()) {
    const member_block& marks = of(in);
    if (marks.moves_sizes) add_once(sensitive_, in.owner);
    reaches_far_ =
        reaches_far_ || (aliases && marks.has_growables) || !marks.read.empty() || (aliases && !marks.guarded.empty());
    moves_words_ = moves_words_ || std::ranges::any_of(marks.guarded.runs(), [](const strided_run& run) {
                     return run.bytes >= sizeof(address);
                   });
    const auto has_conditions = [&](const strided_run& run) {
      return anatomy_of(*in.kind_of(in.slices[run.slice_index]).type).has_conditions;
    };
    const bool has_each = in.owner != in.id || !in.nested.empty();
    if (!marks.guarded.empty() && (has_each || std::ranges::any_of(marks.guarded.runs(), has_conditions)))
      add_once(sensitive_, in.owner);
  }
  if (!reaches_far_) return;
  sensitive_.clear();
  for (const std::vector<block_id>& wave : walked_->waves)
    sensitive_.insert(sensitive_.end(), wave.begin(), wave.end());
  std::ranges::sort(sensitive_);
}

bool member_plan::moves_slot_of(const difference& found) const {
  const listing* const said = found.said;
  if (said == nullptr || (said->target == nullptr && said->as->does != role::verb::skip)) return false;
  const address slot = address_of(said->slot);
  const auto holds_slot = [&](const strided_run& run) {
    if (clip(run.host_hull(), {slot, slot + sizeof(address)}).size() == 0) return false;
    return run.rows == 1 || (slot + sizeof(address) - 1 - run.host) % run.stride < run.bytes + sizeof(address) - 1;
  };
  const auto index = static_cast<std::uint32_t>(&found.held - found.in.slices.data());
  return std::ranges::any_of(
      std::ranges::equal_range(of(found.in).guarded.runs(), index, {}, &strided_run::slice_index), holds_slot);
}

bool member_plan::is_in_revealed(const block& in, address host) const {
  return any_meets(revealed_bytes_[in.id], {host, host + 1});
}

bool member_plan::covers(const block& in, const edge* recorded) const {
  const member_block& marks = of(in);
  return recorded == walked_->decoded().front().edges.data() || marks.way_sites[recorded->site_index()] ||
         marks.reaches(in.index_of(*recorded));
}

bool member_plan::covers(const difference& found) const {
  const listing* const said = found.said;
  return (found.recorded != nullptr && covers(found.in, found.recorded)) ||
         (said != nullptr && said->count != 0 && said->as->has_elements() && way_types_.contains(*said->as->type->id));
}

}  // namespace ferry::detail
