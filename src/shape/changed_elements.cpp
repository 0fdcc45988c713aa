#include "shape/changed_elements.hpp"

#include <mutex>

#include "shape/growable_transfers.hpp"
#include "shape/host_remains.hpp"
#include "shape/replica.hpp"
#include "shape/shape_check.hpp"
#include "support/fault_guard.hpp"

namespace ferry::detail {
namespace {

/// No difference is an error.
class empty_scope final : public check_scope {
  [[nodiscard]] bool covers(block_id /*id*/, side /*where*/) const override { return false; }
};

class device_differences final : public replay_observer {
 public:
  device_differences(const replica& device, const dependence& reads, const host_remains& remains,
                     std::vector<address>& output)
      : replay_observer(replica_mode(reads)), device_(&device), reads_(&reads), remains_(&remains), output_(&output) {}

 private:
  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
    if (remains_->has_lost(held) || reads_->needs_in_place(in.kind_of(held).type)) return nullptr;
    return device_->elements(in, held);
  }

  void differs(const difference& found) override {
    const std::scoped_lock lock(mutex_);
    output_->push_back(found.element);
  }

  bool excuses(const block& /*in*/, const slice& /*held*/, const wild_read& /*read*/) override { return true; }

  const replica* device_;
  const dependence* reads_;
  const host_remains* remains_;
  std::mutex mutex_;
  std::vector<address>* output_;
};

void add_overfull_growables(const plan& whole, const host_remains& remains, std::vector<address>& changed) {
  for (const std::span<growable> some : whole.growables.by_block()) {
    for (const growable& one : some) {
      if (one.grows().is_vector() && !remains.has_lost(interval{one.slot, one.slot + 1}) &&
          live_on_host(one).size() > one.room.size())
        changed.push_back(one.slot);
    }
  }
}

}  // namespace

std::vector<address> find_changed_elements(const transfer_job& job, flow direction) {
  const fault_guard keeps_handlers_installed;
  const host_remains remains(job.whole.walked, job.roots, job.workers);
  std::vector<address> changed(remains.changed().begin(), remains.changed().end());
  if (direction == flow::up) {
    add_overfull_growables(job.whole, remains, changed);
    return changed;
  }
  const std::vector<block_id> all = job.whole.walked.all_blocks();
  const replica device(job.whole, job.reads(), all, empty_scope(), job.bus, job.workers);
  changed.insert(changed.end(), device.moved_pointers().begin(), device.moved_pointers().end());
  device_differences observer(device, job.reads(), remains, changed);
  replay_all(job.whole.walked, job.roots, job.workers, observer);
  return changed;
}

}  // namespace ferry::detail
