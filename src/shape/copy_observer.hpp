#pragma once

#include "shape/dependence.hpp"
#include "shape/shape_check.hpp"

namespace ferry::detail {

/// Describes copies that have the host's pointers: as part of an experiment or, with none, to check a kernel's values.
class copy_observer : public replay_observer {
 public:
  explicit copy_observer(experiment* trying)
      : replay_observer(trying != nullptr ? experiment::mode : replay_mode{}), trying_(trying) {}

  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& scratch) final {
    if (trying_ != nullptr && !trying_->wants(*in.kind_of(held).type)) return nullptr;
    std::byte* const copy = copy_of(in, held, scratch);
    if (trying_ != nullptr && copy != nullptr) trying_->tag(in, held, copy);
    return copy;
  }

  void differs(const difference& found) final {
    if (trying_ == nullptr) throw_shape_changed(found, side::device);
    if (!is_expected(found)) trying_->note_difference(found);
  }

  bool excuses(const block& in, const slice& held, const wild_read& read) final {
    trying_->note_wild_read(*in.kind_of(held).type, read);
    return true;
  }

  void reads_counts(std::span<const interval> counts) final { trying_->note_counts(counts); }
  void has_captures() final { trying_->note_captures(); }
  void reads_array(const site& from) final { trying_->note_array(from); }

 protected:
  ~copy_observer() = default;

 private:
  /// Null to pass over the slice.
  virtual std::byte* copy_of(const block& in, const slice& held, growing_array<std::byte>& scratch) = 0;

  /// The original differs from the record too.
  [[nodiscard]] virtual bool is_expected(const difference& /*found*/) const { return false; }

  experiment* trying_;
};

}  // namespace ferry::detail
