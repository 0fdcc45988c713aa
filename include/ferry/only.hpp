#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <vector>

namespace ferry {
namespace detail {

template <class I>
concept position = std::is_integral_v<I> && !std::is_same_v<std::remove_cv_t<I>, bool>;

/// A position or a count of any integer type. One that is beyond all reason stays so.
struct root_number {
  template <position I>
  root_number(I given)  // NOLINT(google-explicit-constructor): a braced list may mix types
      : value(static_cast<std::int64_t>(given)) {
    if (static_cast<I>(value) != given || (value < 0 && given > 0)) value = INT64_MAX;
  }

  std::int64_t value;
};

struct root_run {
  std::int64_t first;
  std::int64_t count;
};

}  // namespace detail

/// Some of a mirror's roots, by position. `ferry::only` makes one.
class root_choice {
 public:
  void add(detail::root_number first, detail::root_number count) { runs_.push_back({first.value, count.value}); }

  /// As they were given.
  [[nodiscard]] const std::vector<detail::root_run>& runs() const { return runs_; }

 private:
  std::vector<detail::root_run> runs_;
};

/// `count` roots from `first` on.
[[nodiscard]] inline root_choice only(detail::root_number first, detail::root_number count) {
  root_choice chosen;
  chosen.add(first, count);
  return chosen;
}

/// The roots at these positions, which may come in any order and more than once. They are copied.
template <class Range>
  requires requires(Range& range) { requires detail::position<std::iter_value_t<decltype(std::begin(range))>>; }
[[nodiscard]] root_choice only(Range&& indices) {
  root_choice chosen;
  for (const std::iter_value_t<decltype(std::begin(indices))> index : indices) chosen.add(index, 1);
  return chosen;
}

[[nodiscard]] inline root_choice only(std::initializer_list<detail::root_number> indices) {
  root_choice chosen;
  for (const detail::root_number index : indices) chosen.add(index, 1);
  return chosen;
}

}  // namespace ferry
