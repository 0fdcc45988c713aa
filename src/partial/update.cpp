#include "partial/update.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "describe/pointer_faults.hpp"
#include "partial/inheritance.hpp"
#include "partial/known_plan.hpp"
#include "partial/placer.hpp"
#include "partial/revision_finder.hpp"
#include "shape/whole_transfers.hpp"
#include "support/trace.hpp"
#include "transfer/read_ahead.hpp"

namespace ferry::detail {
namespace {

void find_unchanged_arrays(const inventory& known, const footprint& old, new_shape& shape) {
  struct old_array {
    interval host;
    entry_id id;
  };
  const auto order = [](const old_array& one) { return std::pair(one.host.begin, one.host.end); };
  std::vector<old_array> all;
  all.reserve(old.arrays().size());
  for (const entry_id id : old.arrays()) {
    if (is_copied(known.array(id).kind) && !known.array(id).is_stale) all.push_back({known.array(id).host, id});
  }
  std::ranges::sort(all, {}, order);
  for (new_shape::array& one : shape.arrays()) {
    const auto found = std::ranges::lower_bound(all, std::pair(one.host.begin, one.host.end), {}, order);
    if (found == all.end() || found->host.begin != one.host.begin) continue;
    one.within = found->id;
    if (found->host == one.host) one.same = found->id;
  }
}

/// Finds where the links lead that lead into no other root's memory.
class link_resolver {
 public:
  link_resolver(const partial_job& job, const footprint& old, new_shape& shape)
      : job_(&job), old_(&old), shape_(&shape) {}

  address resolve(const new_shape::pointer& link) {
    const address target = link.host.begin;
    if (const address own = shape_->device_of(target); own != 0) return own;
    if (!outside_) outside_ = job_->linked.to_device(job_->workers);
    if (const address other = outside_ ? outside_(target) : 0; other != 0) return other;
    if (!empty_arrays_) empty_arrays_ = find_empty_arrays();
    if (std::ranges::binary_search(*empty_arrays_, target)) return 0;
    throw explain_dangling_link(target, link.from().where, link.host_slot);
  }

 private:
  /// Those of the chosen roots, and those that their links led to before.
  [[nodiscard]] std::vector<address> find_empty_arrays() const {
    std::vector<address> all;
    for (const new_shape::pointer& one : shape_->pointers()) {
      if (one.in->is_empty_array(*one.listed)) all.push_back(one.listed->target());
    }
    for (const entry_id id : old_->arrays()) {
      const known_array& link = job_->known.array(id);
      if (link.kind == array_kind::link && link.device.begin == 0) all.push_back(link.host.begin);
    }
    std::ranges::sort(all);
    return all;
  }

  const partial_job* job_;
  const footprint* old_;
  new_shape* shape_;
  address_lookup outside_;
  std::optional<std::vector<address>> empty_arrays_;
};

void make_plan(const partial_job& job, const footprint& old, new_shape& shape, plan& output) {
  link_resolver links(job, old, shape);
  std::vector<std::vector<edge_word>> words(output.walked.blocks.size());
  for (new_shape::pointer& one : shape.pointers()) {
    const bool runs_on = !one.is_word && one.host_slot + 1 == one.host.begin;
    if (runs_on && shape.device_of(one.host_slot) + 1 != shape.device_of(one.host.begin)) {
      throw fault{errc::shape_changed, one.host_slot, one.from().where,
                  "an array that runs on from an element has changed its length, and the element cannot move",
                  "Save the device's results with ferry::download, and then call update() for all roots"};
    }
    if (one.kind == array_kind::link && one.device == 0) one.device = links.resolve(one);
    if (one.kind == array_kind::link || one.listed->how() == placement::scratch)
      words[one.in->id].push_back({static_cast<std::uint32_t>(one.in->index_of(*one.listed)), one.device});
  }
  lay_out_in_place(job, [&](address host) { return shape.device_of(host); }, words, output);
}

/// Short arrays of zeros travel with the values, which spares a call of CUDA for each.
std::vector<interval> add_first_values(const partial_job& job, const placer& places, array_moves& moves) {
  static constexpr std::array<std::byte, 4096> zeros = {};
  std::vector<interval> zeroed_first(places.zeroed_first().begin(), places.zeroed_first().end());
  const std::span<array_move> all = moves.take<array_move>(places.zeroed_alone().size() + places.carried().size());
  std::size_t count = 0;
  for (const interval room : places.zeroed_alone()) {
    if (room.size() <= zeros.size()) {
      all[count++] = {address_of(zeros.data()), room.begin, room.size()};
    } else {
      zeroed_first.push_back(room);
    }
  }

  std::vector<array_move> from_old_places;
  for (const array_move& one : places.carried()) {
    all[count++] = {address_of(moves.take<std::byte>(one.bytes).data()), one.device, one.bytes};
    from_old_places.push_back({all[count - 1].host, one.host, one.bytes});
  }
  array_moves old_values;
  old_values.add(from_old_places);
  old_values.fetch(job.bus, job.workers);
  moves.add(all.first(count));
  return zeroed_first;
}

}  // namespace

void update_chosen(const partial_job& job, chosen_roots& chosen, room_pool& room, plan& output,
                   std::vector<address>& changed, bool& is_torn) {
  const trace phase("update some roots");
  std::optional<footprint> reached(std::in_place, job.known, chosen.on_device());
  reached->add(chosen.on_device());
  read_ahead holders(job.bus);
  holders.start(reached->on_device(false));
  chosen.walk_into(output.walked, job.where, job.workers);
  require_growables_alone(output.walked, job.workers);
  output.walked.decode_all(job.workers);
  new_shape shape(output.walked);

  footprint& old = *reached;
  old.find_shared();
  find_unchanged_arrays(job.known, old, shape);
  const anchors fixed = find_anchors(job, old, shape);
  find_inheritances(job.known, old, shape);
  placer places(job.known, old, fixed, room);
  places.place(shape, output.walked.has_links);
  make_plan(job, old, shape, output);
  revision changes = find_revision(job.known, old, shape, fixed, output);
  if (!is_torn) require_unmoved(job.known, old.pointers(), holders, job.workers, changed);
  changes.moved_on_host.insert(changes.moved_on_host.end(), places.moved_outputs().begin(),
                               places.moved_outputs().end());

  array_moves moves;
  const std::vector<interval> zeroed_first = add_first_values(job, places, moves);
  job.known.expect(changes, room);
  const auto begin = [&] {
    is_torn = true;
    for (const interval bytes : zeroed_first) job.bus.zero(bytes.begin, bytes.size());
  };
  send_all(output, moves, begin, job.bus, job.workers);
  reached.reset();
  job.bus.finish();
  is_torn = false;

  places.keep_room();
  job.known.commit(std::move(changes), room, output);
}

}  // namespace ferry::detail
