#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <ferry/options.hpp>

#include "layout/address_map.hpp"
#include "layout/layout.hpp"
#include "memory/target.hpp"

namespace ferry::detail {

/// A mirror, as the links of others see it. Any thread may ask.
class linkable : public std::enable_shared_from_this<linkable> {
 public:
  linkable() = default;
  linkable(const linkable&) = delete;
  linkable& operator=(const linkable&) = delete;
  virtual ~linkable() = default;

  [[nodiscard]] virtual const target& where() const = 0;
  [[nodiscard]] virtual std::vector<interval> allocations() const = 0;

  /// Each is made when it is first asked for.
  [[nodiscard]] virtual std::shared_ptr<const address_map> to_device(team& workers) const = 0;
  [[nodiscard]] virtual std::shared_ptr<const address_map> to_host(team& workers) const = 0;

 protected:
  [[nodiscard]] bool is_in_use() const { return users_ != 0; }

 private:
  friend class linked_mirrors;

  mutable std::atomic<std::size_t> users_ = 0;
};

/// The mirrors of `options::links_into`. While this lives, their device memory stays where it is.
class linked_mirrors {
 public:
  explicit linked_mirrors(const link_targets& named);
  linked_mirrors(const linked_mirrors&) = delete;
  linked_mirrors& operator=(const linked_mirrors&) = delete;
  ~linked_mirrors();

  /// For an address in, or one past, what one of them copied. Empty if there are none.
  [[nodiscard]] address_lookup to_device(team& workers) const { return lookup(&linkable::to_device, workers); }
  [[nodiscard]] address_lookup to_host(team& workers) const { return lookup(&linkable::to_host, workers); }

  [[nodiscard]] std::vector<interval> allocations() const;

  /// Orders later work on `own`, which has a channel open, after the transfers that they have queued. Throws unless
  /// they are on its device.
  void precede(const target& own) const;

 private:
  using map_getter = std::shared_ptr<const address_map> (linkable::*)(team&) const;

  [[nodiscard]] address_lookup lookup(map_getter get, team& workers) const;

  std::vector<std::shared_ptr<const linkable>> mirrors_;
};

}  // namespace ferry::detail
