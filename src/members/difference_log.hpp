#pragma once

// A member transfer tolerates changes of shape that are not on its way. So what counts is whether descriptions say the
// same before and after its values move.

#include <mutex>
#include <tuple>
#include <vector>

#include "members/member_plan.hpp"

namespace ferry::detail {

/// Gathers the ways in which one side's descriptions differ from the record.
class difference_log final : public replay_observer {
 public:
  /// In a replica, a difference on the way is thrown at once.
  difference_log(const member_plan& chosen, replay_mode mode, element_source source)
      : replay_observer(mode), chosen_(&chosen), source_(std::move(source)) {}

  [[nodiscard]] bool empty() const { return found_.empty(); }

  /// Throws a `shape_changed` fault unless they are the same as those `before`.
  void require_same_as(difference_log& before);
  void require_none() const;

  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
    return source_(in, held);
  }
  void differs(const difference& found) override;

 private:
  struct logged_difference {
    std::tuple<address, const edge*, const role*, std::size_t> what;
    location where;
    bool in_revealed;  ///< It is in an object with a chosen member that only a description reveals.
    bool same_call;    ///< Only the pointer or the count differs.
  };

  void require_same_objects() const;

  const member_plan* chosen_;
  element_source source_;
  std::mutex mutex_;
  std::vector<logged_difference> found_;
};

[[noreturn]] void throw_changed_object(address element, location where = {});

}  // namespace ferry::detail
