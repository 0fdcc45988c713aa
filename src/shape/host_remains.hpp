#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "support/interval_union.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {

/// What is left of a record in a host structure that may have changed anywhere. What lies beyond a changed pointer is
/// lost: it may have been freed.
class host_remains final : replay_observer {
 public:
  host_remains(const record& walked, root& roots, team& workers);

  [[nodiscard]] bool is_whole() const { return changed_.empty(); }
  [[nodiscard]] bool has_lost(interval host) const {
    return lost_.around(host.begin).size() != 0 || lost_.gap_from(host.begin).end < host.end;
  }
  [[nodiscard]] bool has_lost(const slice& held) const { return has_lost(held.host_bytes()); }

  /// A byte of each element that differs.
  [[nodiscard]] const std::set<address>& changed() const { return changed_; }

  /// Its description no longer says what it did.
  [[nodiscard]] bool has_changed(const slice& held) const;

 private:
  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& scratch) override;
  void differs(const difference& found) override;

  void lose(const block& in, const edge& listed);

  const record* walked_;
  std::mutex mutex_;
  interval_union lost_;
  std::atomic<bool> any_lost_ = false;
  std::set<address> changed_;
};

}  // namespace ferry::detail
