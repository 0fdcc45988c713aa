#pragma once

#include <cstdint>

#include <ferry/detail/root.hpp>

#include "layout/plan.hpp"
#include "support/team.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {

enum class side : std::uint8_t { host, device };

/// Which part of the shape a check is about. This one is about all of it.
class check_scope {
 public:
  check_scope() = default;
  check_scope(const check_scope&) = delete;
  check_scope& operator=(const check_scope&) = delete;
  virtual ~check_scope() = default;

  [[nodiscard]] virtual bool covers_all() const { return true; }

  /// Whether an outermost block, with those nested in it, has anything to check on that side.
  [[nodiscard]] virtual bool covers(block_id /*id*/, side /*where*/) const { return true; }
  [[nodiscard]] virtual bool covers(const block& /*in*/, const slice& /*held*/) const { return true; }

  /// Whether a change to this edge, or this difference, is an error.
  [[nodiscard]] virtual bool covers(const block& /*in*/, const edge* /*recorded*/) const { return true; }
  [[nodiscard]] virtual bool covers(const difference& /*found*/) const { return true; }
};

/// Describes the host's own elements, and throws a `shape_changed` fault at a difference, for which it blames
/// `culprit`.
class in_place_observer final : public replay_observer {
 public:
  in_place_observer(const check_scope& scope, side culprit, replay_mode mode = {})
      : replay_observer(mode), scope_(&scope), culprit_(culprit) {}

  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& scratch) override;
  [[nodiscard]] std::optional<whole_block> all_elements() const override {
    return scope_->covers_all() ? std::optional(whole_block{nullptr, nullptr}) : std::nullopt;
  }
  void differs(const difference& found) override;
  bool excuses(const block& in, const slice& held, const wild_read& read) override;

 private:
  const check_scope* scope_;
  side culprit_;
};

/// Throws a `shape_changed` fault if the host structure no longer fits the plan. It goes from the roots down, so that
/// it never reads memory that the host has let go of. With `guarded`, it survives what the host has unmapped.
void check_host_shape(const plan& whole, root& roots, team& workers, const check_scope& scope = {},
                      bool guarded = false);

[[noreturn]] void throw_shape_changed(const difference& found, side where);

}  // namespace ferry::detail
