#pragma once

#include <cstddef>
#include <deque>
#include <set>
#include <tuple>

#include <ferry/detail/root.hpp>

#include "audit/checker.hpp"
#include "audit/finding_log.hpp"
#include "audit/link_check.hpp"
#include "describe/origins.hpp"
#include "support/fault_guard.hpp"
#include "walk/claims.hpp"
#include "walk/finished_eaches.hpp"

namespace ferry::detail {

/// The careful pass. It goes through a structure one element at a time, on one thread, and notes every mistake.
class auditor final : public checker {
 public:
  auditor(audit_context& context, finding_log& log) : checker(context), log_(&log) {}
  auditor(const auditor&) = delete;
  auditor& operator=(const auditor&) = delete;
  ~auditor() = default;

  /// True if nothing was found that would stop the engine's own walk and layout.
  bool run(root& roots);

 protected:
  void note(errc code, location where, const explanation& explain, std::size_t member_offset) override;
  void take_array(const listing& call, interval bytes) override;
  void pass_over(const listing& call, std::size_t bytes) override;
  void take_link(const listing& call) override;

 private:
  /// False if the description did not finish.
  template <class Description>
  bool survive(const Description& description);

  /// False unless all their descriptions finished.
  bool describe_one_by_one(const job& elements);

  void run_each(const listing& call, interval bytes);
  static void leave_after_wild_read();

  finding_log* log_;
  fault_guard guard_;
  origins origins_;
  link_check links_;
  claims claims_;
  claims::claimant claimant_{claims_};
  finished_eaches finished_;
  std::deque<job> queue_;

  /// The calls whose `each` has proved to be endless.
  std::set<std::tuple<const void*, unsigned, const role*>> endless_;

  reached_element at_;
  bool sound_ = true;
};

}  // namespace ferry::detail
