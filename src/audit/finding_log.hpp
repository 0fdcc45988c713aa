#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <ferry/detail/element_type.hpp>
#include <ferry/findings.hpp>

#include "describe/fault.hpp"
#include "describe/origins.hpp"

namespace ferry::detail {

/// The mistakes that an audit has found.
class finding_log {
 public:
  /// Lists the fault that `explain()` makes, or only counts it if enough with the same code, place and type are listed.
  /// `member_offset` tells the first members of an element apart, for faults that have no place of their own.
  template <class Explain>
  void add(errc code, location where, reached_element at, const Explain& explain, std::size_t member_offset = 0) {
    constexpr std::size_t listed_repeats = 5;
    constexpr std::size_t distinct_offsets = 256;
    const element_type* const type = at.in == nullptr ? nullptr : at.in->type;
    if (++repeats_[{code, where.file, where.line, type, std::min(member_offset, distinct_offsets)}] > listed_repeats) {
      ++omitted_;
    } else {
      add(explain(), at.path_text());
    }
  }

  void add(const fault& found, const std::string& path) { listed_.push_back({found.code, path, found.text(path)}); }

  [[nodiscard]] findings result() && { return {std::move(listed_), omitted_}; }

 private:
  std::map<std::tuple<errc, const void*, unsigned, const element_type*, std::size_t>, std::size_t> repeats_;
  std::vector<finding> listed_;
  std::size_t omitted_ = 0;
};

}  // namespace ferry::detail
