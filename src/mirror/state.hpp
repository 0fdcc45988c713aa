#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <ferry/detail/mirror_core.hpp>
#include <ferry/detail/root.hpp>
#include <ferry/error.hpp>

#include "layout/linked_mirrors.hpp"
#include "layout/plan.hpp"
#include "members/member_transfer.hpp"
#include "mirror/allocation.hpp"
#include "partial/partial_job.hpp"
#include "shape/whole_transfers.hpp"

namespace ferry::detail {

/// A mirror. Each call opens a channel and a team, and takes a plan through the stages.
///
/// It knows its copy by a plan, an inventory or both. The first call on some roots makes the inventory from the plan;
/// an update of some drops the plan, and the next call on all makes one from the inventory.
class mirror_state final : public linkable {
 public:
  /// Uploads.
  mirror_state(std::unique_ptr<root> roots, const options& settings, const void* unit);
  mirror_state(const mirror_state&) = delete;
  mirror_state& operator=(const mirror_state&) = delete;
  ~mirror_state() override;

  /// With no `choice`, of all roots; with no `members`, of whole objects.
  void transfer(flow direction, const root_choice* choice, std::span<const member_key> members);
  void relink();
  void update(std::optional<root::elements> moved_to);
  void update(const root_choice& choice);

  void read_root(std::span<std::byte> destination) const;
  [[nodiscard]] ferry::arena_stats arena_stats() const;
  [[nodiscard]] address device_address(address host) const;
  [[nodiscard]] ferry::stats stats() const;

  /// Adds what the host structure may tell of a `cuda` error.
  [[nodiscard]] error explained(const error& failure) const;

  [[nodiscard]] address first() const { return first_; }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const options& settings() const { return settings_; }
  [[nodiscard]] const void* unit() const { return unit_; }
  [[nodiscard]] root& roots() const { return *roots_; }
  [[nodiscard]] const allocation& memory() const { return *memory_; }
  [[nodiscard]] const linked_mirrors& linked() const { return linked_; }

  [[nodiscard]] const target& where() const override { return *target_; }
  [[nodiscard]] std::vector<interval> allocations() const override;
  [[nodiscard]] std::shared_ptr<const address_map> to_device(team& workers) const override;
  [[nodiscard]] std::shared_ptr<const address_map> to_host(team& workers) const override;

  /// The host memory that the mirror keeps.
  [[nodiscard]] std::size_t plan_bytes() const;

 private:
  /// A plan, and what calls have found out about it.
  struct known_plan {
    std::unique_ptr<plan> made = std::make_unique<plan>();
    plan_notes notes;
    member_transfers members;

    [[nodiscard]] plan& whole() const { return *made; }
  };

  /// Whose baseline and growables are the later, of the plan and the inventory.
  enum class later : std::uint8_t { neither, plan, inventory };

  /// Runs `work(channel&, team&)` as one call.
  void call(const char* name, const std::function<void(channel&, team&)>& work) const;

  /// Runs `work(changed)`, and turns a fault into an error with its path in `walked`. A `shape_changed` names the roots
  /// that reach its element, or those at the host addresses that `work` has added to `changed`.
  void explaining(const record& walked, team& workers, const std::function<void(std::vector<address>&)>& work);

  void upload(channel& bus, team& workers);

  /// All that lies between the walk and the allocation.
  void finish_plan(plan& whole, const std::vector<array_hull>& hulls, team& workers);

  void find_device_vtables(record& walked) const;
  static address first_root_in(const plan& whole);
  void forget_addresses();
  void require_whole() const;

  known_plan& plan_of_all(channel& bus, team& workers);
  inventory& settled_inventory(team& workers);
  partial_job partial(channel& bus, team& workers);
  void run(known_plan& some, root& roots, flow direction, std::span<const member_key> members, channel& bus,
           team& workers, std::vector<address>& changed);

  options settings_;
  const void* unit_;
  std::unique_ptr<root> roots_;
  std::unique_ptr<target> target_;
  linked_mirrors linked_;
  std::unique_ptr<allocation> memory_;
  std::unique_ptr<room_pool> room_;  ///< From the first update of some roots on.
  bool has_lost_room_ = false;       ///< A relink may have dropped arrays, of which `room_` has not been told.

  std::unique_ptr<known_plan> plan_ = std::make_unique<known_plan>();
  std::unique_ptr<inventory> inventory_;
  later later_ = later::neither;

  /// CUDA failed while an update of all roots, or of these, was writing.
  bool is_torn_ = false;
  std::vector<interval> torn_roots_;

  address first_ = 0;
  std::size_t count_ = 0;

  mutable std::mutex maps_mutex_;
  mutable std::shared_ptr<const address_map> to_device_;
  mutable std::shared_ptr<const address_map> to_host_;
};

}  // namespace ferry::detail
