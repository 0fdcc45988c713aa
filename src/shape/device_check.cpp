#include "shape/device_check.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include "describe/anatomy.hpp"
#include "shape/copy_observer.hpp"
#include "shape/restore_pointers.hpp"
#include "shape/value_check.hpp"
#include "support/trace.hpp"
#include "support/tuning.hpp"
#include "transfer/holders.hpp"
#include "transfer/shipment.hpp"

namespace ferry::detail {
namespace {

/// Brings blocks down. Most are checked in the staging buffer. Those that an `each` described are needed while their
/// parents are, and a huge element does not fit, so these are first copied to ordinary memory.
class device_check final : public cargo {
 public:
  device_check(const plan& whole, root& roots, team& workers, on_copies action)
      : plan_(&whole),
        roots_(&roots),
        workers_(&workers),
        action_(action),
        values_(whole),
        changed_(whole.walked.blocks.size()) {
    if (action == on_copies::experiment) experiment_.emplace(whole.walked, no_dependence_);
  }
  device_check(const device_check&) = delete;
  device_check& operator=(const device_check&) = delete;
  ~device_check() = default;

  /// The host must be checked a wave at a time. The device's side need not be, so it waits for a wave that is large
  /// enough to keep the link and the threads busy, and is done with the host's there, while the block is in cache.
  device_changes run(channel& link) {
    set_blocks_aside(link);
    const std::vector<std::vector<block_id>>& waves = plan_->walked.waves;
    std::vector<parcel> waiting;
    for (const std::vector<block_id>& wave : waves) {
      const bool together = std::cmp_greater_equal(wave.size(), 2 * workers_->size()) || &wave == &waves.back();
      const std::vector<block_id> host_only = divide(wave, together, waiting);
      workers_->for_each(host_only.size(), [&](std::size_t i) { check_host(host_only[i]); });
      if (together) bring_down(link, std::exchange(waiting, {}));
    }
    workers_->for_each(set_aside_.size(), [&](std::size_t i) { restored(set_aside_[i]); });
    values_.settle(*roots_, *workers_);

    device_changes found{.blocks = {}, .in_inputs = inputs_changed_};
    for (block_id id = 0; id != changed_.size(); ++id) {
      if (changed_[id] != 0) found.blocks.push_back(id);
    }
    found.conclusive = experiment_ ? !experiment_->conclude(*workers_) : action_ == on_copies::describe;
    return found;
  }

  void locate(const parcel& part, std::size_t staged, extent_list& extents) const override {
    locate_holders(*plan_, static_cast<block_id>(part.index), part.bytes, staged, true, extents);
  }

  void handle(const parcel& part, std::byte* staged, std::byte* /*scratch*/) override {
    const auto id = static_cast<block_id>(part.index);
    if (part.kind == set_aside) {
      std::memcpy(copies_[id].image + part.bytes.begin, staged, part.bytes.size());
      return;
    }
    if (part.kind == both_sides) check_host(id);
    std::byte* const image = is_set_aside(id) ? restored(id) : staged - part.bytes.begin;
    if (!is_set_aside(id)) compare(id, image);

    // The same bytes have the same description, unless an `each` ties them to other elements.
    const bool tells_nothing =
        action_ == on_copies::describe && changed_[id] == 0 && plan_->walked.blocks[id].nested.empty();
    if (action_ == on_copies::nothing || tells_nothing) return;
    observer on_device(*this, plan_->walked.blocks[id], image);
    replay(plan_->walked, id, *roots_, *workers_, on_device);
  }

 private:
  static constexpr std::uint8_t set_aside = 0;
  static constexpr std::uint8_t device_side = 1;
  static constexpr std::uint8_t both_sides = 2;
  static constexpr std::size_t edge_effort = 64;

  struct copy {
    std::byte* image = nullptr;
    std::mutex mutex;
    std::atomic<bool> restored = false;
    std::exception_ptr failure;
  };

  class observer final : public copy_observer {
   public:
    observer(device_check& check, const block& outermost, std::byte* staged)
        : copy_observer(check.experiment_ ? &*check.experiment_ : nullptr), check_(&check), staged_(staged) {
      for (const slice_kind kind : outermost.kinds) {
        if (kind.type != nullptr && anatomy_of(*kind.type).is_bare_node) bare_node_ = kind.type;
      }
    }

   private:
    std::byte* copy_of(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
      if (in.kind_of(held).type == bare_node_) return nullptr;
      const block_id id = check_->plan_->walked.id_of(in);
      return (check_->is_set_aside(id) ? check_->restored(id) : staged_) + held.image;
    }

    device_check* check_;
    std::byte* staged_;
    const element_type* bare_node_ = nullptr;
  };

  void compare(block_id id, std::byte* image) {
    restore_pointers(*plan_, id, image);
    const block& in = plan_->walked.blocks[id];
    if (values_.concerns(in)) values_.compare(in, image);
    const bool has_inputs = action_ != on_copies::describe && std::ranges::any_of(in.kinds, [](slice_kind kind) {
                              return kind.type != nullptr && !kind.pulled;
                            });
    for (const slice& held : in.slices) {
      if (held.bytes == 0) continue;
      const std::byte* const device = image + held.image;
      const bool is_input = has_inputs && !in.kind_of(held).pulled;
      if ((changed_[id] == 0 || is_input) && std::memcmp(device, bytes_at(held.host), held.bytes) != 0) {
        changed_[id] = 1;
        if (is_input) inputs_changed_ = true;
        if (!has_inputs) return;
      }
    }
  }

  void bring_down(channel& link, std::vector<parcel> parcels) {
    std::size_t edges = 0;
    for (const parcel& one : parcels) edges += one.kind == set_aside ? 0 : plan_->walked.blocks[one.index].edges.size();
    order_by_address(*plan_, parcels);
    fetch(link, *workers_, parcels, *this, {.effort = edges * edge_effort});
  }

  void set_blocks_aside(channel& link) {
    const std::vector<block>& blocks = plan_->walked.blocks;
    std::vector<parcel> parcels;
    for (block_id id = 0; id != blocks.size(); ++id) {
      const block& in = blocks[id];
      if (in.owner == id && in.image.end <= tuned.load_bytes) continue;
      if (copies_.empty()) copies_ = std::vector<copy>(blocks.size());
      copies_[id].image = memory_.take<std::byte>(in.image.end, staging_buffer::alignment).data();
      parcels.push_back({in.image, id, in.slices.size(), set_aside});
      set_aside_.push_back(id);
    }
    bring_down(link, std::move(parcels));
  }

  /// Adds a wave's checks of the device to `parcels`, and returns the blocks whose host side is not checked with them.
  std::vector<block_id> divide(std::span<const block_id> wave, bool together, std::vector<parcel>& parcels) const {
    std::vector<block_id> host_only;
    for (const block_id id : wave) {
      const block& in = plan_->walked.blocks[id];
      const bool staged = !is_set_aside(id) && in.image.size() != 0;
      const bool both = staged && together;
      if (!both) host_only.push_back(id);
      parcels.push_back({staged ? in.image : interval{}, id, in.slices.size(), both ? both_sides : device_side, false});
    }
    return host_only;
  }

  void check_host(block_id id) const {
    const check_scope all;
    in_place_observer on_host(all, side::host);
    replay(plan_->walked, id, *roots_, *workers_, on_host);
  }

  [[nodiscard]] bool is_set_aside(block_id id) const { return !copies_.empty() && copies_[id].image != nullptr; }

  /// Not before the host's check has passed, since it reads the host's elements.
  std::byte* restored(block_id id) {
    copy& kept = copies_[id];
    if (!kept.restored) {
      const std::scoped_lock lock(kept.mutex);
      if (kept.failure) std::rethrow_exception(kept.failure);
      try {
        if (!kept.restored) compare(id, kept.image);
      } catch (...) {
        kept.failure = std::current_exception();
        throw;
      }
      kept.restored = true;
    }
    return kept.image;
  }

  const plan* plan_;
  root* roots_;
  team* workers_;
  on_copies action_;
  dependence no_dependence_;
  std::optional<experiment> experiment_;
  value_check values_;
  std::vector<std::uint8_t> changed_;
  std::atomic<bool> inputs_changed_ = false;
  std::vector<block_id> set_aside_;
  std::vector<copy> copies_;
  storage memory_;
};

}  // namespace

device_changes check_both_shapes(const plan& whole, root& roots, channel& link, team& workers, on_copies action) {
  const trace phase("check shape");
  return device_check(whole, roots, workers, action).run(link);
}

}  // namespace ferry::detail
