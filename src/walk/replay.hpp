#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include <ferry/detail/root.hpp>

#include "record/record.hpp"
#include "support/fault_guard.hpp"
#include "support/growing_array.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Where a description no longer says what the record does. One of `recorded` and `said` may be null.
struct difference {
  const block& in;
  const slice& held;
  const edge* recorded;
  const listing* said;  ///< With host addresses.
  address element;
  location where;
};

/// Something that a description went through, besides its pointers.
struct detail_event {
  enum class nature : std::uint8_t {
    entered,  ///< An element, or a member or base in one.
    kept,     ///< A member that was declared a mere value.
    hides,    ///< The owner in `m.hidden`.
  };

  nature is;
  interval host;
  const element_type* type;  ///< For `entered`.
};

struct replay_mode {
  /// Report `details`.
  bool details = false;

  /// Survive wild reads, and go on with the next slice.
  bool guarded = false;

  /// The elements' pointers may be tagged. Unless it is `guarded` too, a wild read ends a whole block or `each`.
  bool tagged = false;

  /// The elements' pointers have been compared already, and need not lead to the host's arrays.
  bool displaced = false;

  /// Report what descriptions read outside their elements.
  bool watched = false;
};

/// A description of a tagged copy has done what it was not known to.
struct unforeseen {
  address read_through = 0;
};

/// Decides what a replay describes, and hears what it finds. Several threads may call it at once.
class replay_observer {
 public:
  explicit replay_observer(replay_mode mode = {}) : mode_(mode) {}
  replay_observer(const replay_observer&) = delete;
  replay_observer& operator=(const replay_observer&) = delete;

  /// The bytes to describe for a slice: the host's or a copy. Null to pass over it.
  virtual const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& scratch) = 0;

  /// Where `elements` would find every slice of the outermost block, which spares the question for each.
  struct whole_block {
    const std::byte* strip;           ///< Null for the host's own elements.
    const element_type* passed_over;  ///< But for slices of this type.
  };
  [[nodiscard]] virtual std::optional<whole_block> all_elements() const { return std::nullopt; }

  /// If it returns, the replay goes on, without what the edge's `each` described.
  virtual void differs(const difference& found) = 0;

  /// A slice has been described.
  virtual void details(const block& /*in*/, const slice& /*held*/, std::span<const detail_event> /*events*/) {}

  /// A description was cut short. If this says no, the slice's remaining edges count as missing.
  virtual bool excuses(const block& /*in*/, const slice& /*held*/, const wild_read& read) {
    if (mode_.tagged) throw unforeseen{read.pointer};
    return false;
  }

  /// Descriptions have read counts from outside their elements; or, if the last is no address, were about to.
  virtual void reads_counts(std::span<const interval> /*counts*/) {}

  /// A description has read a count from an array that it listed, or searched one for its end.
  virtual void reads_array(const site& /*from*/) {}

  /// The roots' `each` has captured something, through which it may read any array.
  virtual void has_captures() {}

  [[nodiscard]] replay_mode mode() const { return mode_; }

 protected:
  ~replay_observer() = default;

 private:
  replay_mode mode_;
};

/// An observer may throw this to leave as much undescribed and unjudged as a wild read does.
struct leave_slice {};

/// Runs the descriptions of an outermost block again, with the blocks nested in it, and compares them with the record.
void replay(const record& walked, const block& in, root& roots, team& workers, replay_observer& observer);

/// Only the caller's argument, and what its `each` describes.
void replay_roots(const record& walked, root& roots, team& workers, replay_observer& observer);

/// Replays the outermost blocks that are `wanted`, each after those that led to it.
void replay_all(const record& walked, root& roots, team& workers, replay_observer& observer,
                const std::function<bool(block_id)>& wanted = {});

}  // namespace ferry::detail
