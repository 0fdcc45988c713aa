#include "shape/whole_transfers.hpp"

#include <vector>

#include "shape/device_check.hpp"
#include "shape/growable_transfers.hpp"
#include "shape/replica.hpp"
#include "shape/value_check.hpp"
#include "support/trace.hpp"
#include "support/tuning.hpp"
#include "transfer/run_stager.hpp"
#include "transfer/transfer.hpp"

namespace ferry::detail {
namespace {

/// Throws at any difference in a replica, but for elements whose description cannot run there.
class replica_observer final : public replay_observer {
 public:
  replica_observer(const replica& device, const dependence& reads)
      : replay_observer(replica_mode(reads)), device_(&device), reads_(&reads) {}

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
  const dependence& reads = job.known();
  if (job.notes.arrays && job.notes.arrays->version == reads.version()) return *job.notes.arrays;
  const bool small = job.is_small();
  const auto where = [&](const auto& wanted) { return array_runs(job.whole, job.workers, wanted); };
  const auto pulled = [](const site& from) { return includes(from.as->moves, flow::down); };
  return job.notes.arrays.emplace(
      where([](const site& from) { return from.as->is_key; }),
      where([&](const site& from) { return pulled(from) && (small || reads.reads(from)); }),
      where([&](const site& from) { return from.as->moves == flow::up && reads.reads(from); }), reads.version());
}

/// What is not pulled cannot be tried in place.
void check_inputs(const transfer_job& job) {
  const std::vector<block_id> all = job.whole.walked.all_blocks();
  const replica device(job.whole, job.known(), all, {}, job.bus, job.workers);
  replica_observer observer(device, job.known());
  replay_all(job.whole.walked, job.roots, job.workers, observer);
}

void verify_in_place(const transfer_job& job) {
  const check_scope all;
  in_place_observer observer(all, side::device, {.guarded = !job.known().is_local()});
  replay_all(job.whole.walked, job.roots, job.workers, observer);
}

/// The new values may lead a description to an array that has not been written.
void verify(const transfer_job& job) {
  dependence& known = job.known();
  const bool tags = !known.is_local() && !known.reads_everything();
  const std::size_t before = known.version();
  if (tags && known.vouches_for_host({}, job.roots, job.workers)) return;
  if (known.version() == before) verify_in_place(job);
  if (tags) throw unforeseen{};
}

bool differ(const transfer_job& job, const array_runs& some) {
  return run_stager(some.lists()).compare(job.bus, job.workers) != 0;
}

/// Writes all that descriptions read, and runs them on the host's own elements. If they then say something new, it puts
/// the old values back. `arrays` are the pulled ones that they read and that have changed.
void pull_and_verify(const transfer_job& job, std::span<const block_id> changed, std::span<const run_list> arrays,
                     bool are_all, growable_pull& growables) {
  const trace phase("verify in place");
  job.whole.walked.decode_all(job.workers);
  device_copy old_elements(job.whole, device_copy::stretches_of(job.whole, changed, job.workers));
  old_elements.read_host(changed, job.workers);
  const saved_runs old_arrays(arrays, job.workers);
  growables.save();
  try {
    fetch_values(job.whole,
                 {.holders = changed, .payload = are_all, .more = &growables.elements(), .updates_baseline = false},
                 job.bus, job.workers);
    growables.set_sizes();
    if (!are_all) run_stager(arrays).fetch(job.bus, job.workers);
    verify(job);
    if (!are_all) fetch_values(job.whole, {.holders = {}}, job.bus, job.workers);
  } catch (...) {
    growables.restore();
    old_arrays.restore(job.workers);
    old_elements.write_host(changed, job.workers);
    throw;
  }
  job.whole.baseline.take_from_host(job.whole.walked, changed, job.workers);
}

void check_and_pull(const transfer_job& job) {
  dependence& known = job.known();
  if (known.reads_everything() && !known.was_studied()) known.study(job.roots, job.workers);
  const device_sizes sizes(job.whole);
  const device_changes changed =
      check_both_shapes(job.whole, job.roots, job.bus, job.workers, known, known.needs_tags(), sizes);
  const plan_notes::shape_arrays& arrays = shape_arrays(job);
  check_long_keys(job);
  if (changed.in_inputs || differ(job, arrays.inputs)) check_inputs(job);

  const bool are_all = known.reads_everything() || job.is_small();
  const bool arrays_matter = are_all || differ(job, arrays.pulled);
  growable_pull growables(job.whole, sizes, job.workers);
  if (arrays_matter || (!known.is_local() && !changed.blocks.empty())) {
    pull_and_verify(job, changed.blocks, arrays_matter ? arrays.pulled.lists() : std::span<const run_list>(), are_all,
                    growables);
  } else {
    fetch_values(job.whole, {.holders = changed.blocks, .more = &growables.elements()}, job.bus, job.workers);
    growables.set_sizes();
  }
}

}  // namespace

dependence& transfer_job::known() const {
  return notes.reads ? *notes.reads : notes.reads.emplace(whole.walked, roots, workers);
}

const dependence& transfer_job::reads() const {
  if (!known().was_studied()) known().study(roots, workers);
  return known();
}

void transfer_job::foresee(const std::function<void(const transfer_job&)>& work) const {
  for (bool news = true; news;) {
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): it does not follow exceptions
    const std::size_t before = known().version();
    try {
      work(*this);
      return;
    } catch (const unforeseen& what) {
      const address place = what.read_through & address_mask;
      if (is_tagged(what.read_through)) known().add_read({{place, place + 1}}, workers);
    }
    if (known().version() == before || known().reads_everything()) known().study(roots, workers);
    news = known().version() != before;
  }
  plan_notes for_once{.access = {}, .reads = known(), .arrays = {}};
  for_once.reads->assume_everything();
  for_once.reads->study(roots, workers);
  work({whole, for_once, roots, bus, workers});
}

bool transfer_job::is_small() const { return whole.placed.bytes <= tuned.rehearsed_bytes && known().has_user_code(); }

void check_host(const transfer_job& job, flow direction) {
  throw_if_obstructed(job, direction);
  check_host_shape(job.whole, job.roots, job.workers);
}

void check_long_keys(const transfer_job& job) {
  run_stager keys(shape_arrays(job).keys.lists());
  require_same_keys(job.whole, keys, job.bus, job.workers);
}

void check_arrays_that_are_read(const transfer_job& job) {
  if (job.reads().is_local() && !job.is_small()) return;
  verify_in_place(job);
  if (differ(job, shape_arrays(job).inputs)) job.foresee(check_inputs);
}

void send_all(const plan& whole, array_moves& more, const std::function<void()>& before_first, channel& bus,
              team& workers) {
  add_live_elements(whole, more, workers);
  const std::vector<block_id> all = whole.walked.all_blocks();
  send_values(whole, {all, all, &more, before_first}, bus, workers);
}

void pull_all(const transfer_job& job) {
  throw_if_obstructed(job, flow::down);
  job.foresee([&](const transfer_job& attempt) {
    // Most likely a kernel has changed a length, which plain copies show without anything being kept.
    if (&attempt != &job && job.known().is_local())
      check_both_shapes(job.whole, job.roots, job.bus, job.workers, job.known(), false, device_sizes(job.whole));
    check_and_pull(attempt);
  });
}

}  // namespace ferry::detail
