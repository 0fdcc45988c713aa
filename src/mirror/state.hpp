#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <ferry/detail/mirror_core.hpp>
#include <ferry/detail/root.hpp>
#include <ferry/options.hpp>

#include "layout/address_map.hpp"
#include "layout/plan.hpp"
#include "members/member_transfer.hpp"
#include "memory/target.hpp"
#include "mirror/allocation.hpp"

namespace ferry::detail {

/// A mirror. Each call opens a channel and a team, and takes its plan through the stages.
class mirror_state {
 public:
  /// Uploads.
  mirror_state(std::unique_ptr<root> roots, const options& settings, const void* unit);
  mirror_state(const mirror_state&) = delete;
  mirror_state& operator=(const mirror_state&) = delete;
  ~mirror_state();

  void push();
  void pull();
  void relink();
  void transfer_members(std::span<const member_key> chosen, flow direction);
  void read_root(std::span<std::byte> destination) const;
  [[nodiscard]] address device_address(address host) const;
  [[nodiscard]] ferry::stats stats() const;

  /// Adds what the host structure may tell of a `cuda` error.
  [[nodiscard]] error explained(const error& failure) const;

  [[nodiscard]] address first() const { return first_; }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] const options& settings() const { return settings_; }
  [[nodiscard]] const target& where() const { return *target_; }
  [[nodiscard]] const void* unit() const { return unit_; }
  [[nodiscard]] root& roots() const { return *roots_; }
  [[nodiscard]] const allocation& memory() const { return *memory_; }

  /// The host memory that the mirror keeps.
  [[nodiscard]] std::size_t plan_bytes() const {
    return plan_->walked.bytes() + plan_->placed.host_bytes() + plan_->baseline.bytes() + plan_->lookups.bytes();
  }

 private:
  /// Runs `work(channel&, team&)` as one call.
  template <class Work>
  void call(const char* name, const Work& work) const;

  /// The same for `work(const transfer_job&)`, on the host structure.
  template <class Work>
  void transfer(const char* name, const Work& work);

  void upload(channel& bus, team& workers);
  void allocate(channel& bus);
  void find_device_vtables(record& walked) const;
  const address_map& index(team& workers) const;

  options settings_;
  const void* unit_;
  std::unique_ptr<root> roots_;
  std::unique_ptr<target> target_;
  std::unique_ptr<plan> plan_ = std::make_unique<plan>();
  std::unique_ptr<allocation> memory_;
  address first_ = 0;
  std::size_t count_ = 0;

  plan_notes notes_;
  member_transfers members_;

  mutable std::mutex index_mutex_;
  mutable std::unique_ptr<address_map> index_;
};

}  // namespace ferry::detail
