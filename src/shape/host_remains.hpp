#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "walk/replay.hpp"

namespace ferry::detail {

/// What is left of a record in a host structure that may have changed anywhere. What lies beyond a changed pointer is
/// lost: it may have been freed.
class host_remains final : replay_observer {
 public:
  host_remains(const record& walked, root& roots, team& workers);

  [[nodiscard]] bool is_whole() const { return changed_.empty() && lost_.empty(); }
  [[nodiscard]] bool has_lost(const slice& held) const { return meets_lost(held.host_bytes()); }

  /// Its description no longer says what it did.
  [[nodiscard]] bool has_changed(const slice& held) const;

 private:
  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& scratch) override;
  void differs(const difference& found) override;

  [[nodiscard]] bool meets_lost(interval host) const;
  void lose(const block& in, const edge& listed);

  const record* walked_;
  std::mutex mutex_;
  std::map<address, address> lost_;
  std::atomic<bool> any_lost_ = false;
  std::set<address> changed_;  ///< A byte of each element that differs.
};

}  // namespace ferry::detail
