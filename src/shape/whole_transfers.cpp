#include "shape/whole_transfers.hpp"

#include <vector>

#include "shape/device_check.hpp"
#include "shape/replica.hpp"
#include "shape/value_check.hpp"
#include "support/trace.hpp"
#include "support/tuning.hpp"
#include "transfer/run_cargo.hpp"
#include "transfer/transfer.hpp"

namespace ferry::detail {
namespace {

/// Throws at any difference in a replica, but for elements whose description cannot run there.
class replica_observer final : public replay_observer {
 public:
  replica_observer(const replica& device, const dependence& reads)
      : replay_observer({.guarded = true, .displaced = true}), device_(&device), reads_(&reads) {}

  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
    return reads_->needs_in_place(in.kind_of(held).type) ? nullptr : device_->elements(in, held);
  }
  void differs(const difference& found) override { throw_shape_changed(found, side::device); }

 private:
  const replica* device_;
  const dependence* reads_;
};

void throw_if_obstructed(const transfer_job& job, flow direction) {
  const std::optional<fault> obstacle = job.notes.access.find_obstacle(job.whole.walked, direction, job.workers);
  if (!obstacle) return;
  // An array is more likely gone because the host has replaced it.
  check_host_shape(job.whole, job.roots, job.workers, {}, true);
  throw fault(*obstacle);
}

const plan_notes::shape_arrays& shape_arrays(const transfer_job& job) {
  if (job.notes.arrays) return *job.notes.arrays;
  const dependence& reads = job.reads();
  const bool small = job.is_small();
  const auto where = [&](const auto& wanted) { return array_runs(job.whole, job.workers, wanted); };
  const auto pulled = [](const site& from) { return includes(from.as->moves, flow::down); };
  return job.notes.arrays.emplace(
      where([](const site& from) { return from.as->is_key; }),
      where([&](const site& from) { return pulled(from) && (small || reads.reads(from)); }),
      where([&](const site& from) { return from.as->moves == flow::up && reads.reads(from); }));
}

device_changes check_pointers_and_copies(const transfer_job& job) {
  const auto check = [&](on_copies action) {
    return check_both_shapes(job.whole, job.roots, job.link, job.workers, action);
  };
  std::optional<dependence>& reads = job.notes.reads;
  if (reads && !reads->is_complete()) {
    reads.reset();
    job.notes.arrays.reset();
  }
  if (!reads && has_user_code(job.whole.walked) && !job.whole.walked.has_digests) {
    const fault_guard keeps_handlers_installed;
    device_changes found = check(on_copies::experiment);
    if (found.conclusive) reads.emplace();
    if (found.conclusive || !job.reads().is_local()) return found;
  }
  return check(job.reads().is_local() ? on_copies::describe : on_copies::nothing);
}

/// What is not pulled cannot be tried in place.
void check_inputs(const transfer_job& job) {
  const std::vector<block_id> all = job.whole.walked.all_blocks();
  const replica device(job.whole, job.reads(), all, {}, job.link, job.workers);
  replica_observer observer(device, job.reads());
  replay_all(job.whole.walked, job.roots, job.workers, observer);
}

void verify_in_place(const transfer_job& job) {
  const check_scope all;
  in_place_observer observer(all, side::device, {.guarded = !job.reads().is_local()});
  replay_all(job.whole.walked, job.roots, job.workers, observer);
}

bool differ(const transfer_job& job, const array_runs& some) {
  return run_cargo(some.lists()).compare(job.link, job.workers) != 0;
}

/// Writes all that descriptions read, and runs them on the host's own elements. If they then say something new, it puts
/// the old values back. `arrays` are the pulled ones that they read and that have changed.
void pull_and_verify(const transfer_job& job, std::span<const block_id> changed, std::span<const run_list> arrays,
                     bool are_all) {
  const trace phase("verify in place");
  device_copy old_elements(job.whole, device_copy::hull_of(job.whole, changed, job.workers));
  old_elements.read_host(changed, job.workers);
  const saved_runs old_arrays(arrays, job.workers);
  try {
    fetch_values(job.whole, {.holders = changed, .payload = are_all, .updates_baseline = false}, job.link, job.workers);
    if (!are_all) run_cargo(arrays).fetch(job.link, job.workers);
    verify_in_place(job);
    if (!are_all) fetch_values(job.whole, {.holders = {}}, job.link, job.workers);
  } catch (...) {
    old_arrays.restore(job.workers);
    old_elements.write_host(changed, job.workers);
    throw;
  }
  job.whole.baseline.take_from_host(job.whole.walked, changed, job.workers);
}

}  // namespace

const dependence& transfer_job::reads() const {
  return notes.reads ? *notes.reads : notes.reads.emplace(find_dependence(whole.walked, roots, workers));
}

bool transfer_job::is_small() const {
  return whole.placed.bytes <= tuned.rehearsed_bytes && has_user_code(whole.walked);
}

void check_host(const transfer_job& job, flow direction) {
  throw_if_obstructed(job, direction);
  check_host_shape(job.whole, job.roots, job.workers);
}

void check_long_keys(const transfer_job& job) {
  run_cargo keys(shape_arrays(job).keys.lists());
  require_same_keys(job.whole, keys, job.link, job.workers);
}

void check_arrays_that_are_read(const transfer_job& job) {
  if (job.reads().is_local() && !job.is_small()) return;
  verify_in_place(job);
  if (differ(job, shape_arrays(job).inputs)) check_inputs(job);
}

void pull_all(const transfer_job& job) {
  throw_if_obstructed(job, flow::down);
  const device_changes changed = check_pointers_and_copies(job);
  const plan_notes::shape_arrays& arrays = shape_arrays(job);
  check_long_keys(job);
  if (!changed.conclusive && (changed.in_inputs || differ(job, arrays.inputs))) check_inputs(job);

  const bool are_all = job.reads().reads_everything() || job.is_small();
  const bool arrays_matter = are_all || differ(job, arrays.pulled);
  if (arrays_matter || (!changed.conclusive && !changed.blocks.empty())) {
    pull_and_verify(job, changed.blocks, arrays_matter ? arrays.pulled.lists() : std::span<const run_list>(), are_all);
  } else {
    fetch_values(job.whole, {.holders = changed.blocks}, job.link, job.workers);
  }
}

}  // namespace ferry::detail
