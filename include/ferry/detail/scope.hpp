#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <ferry/detail/element_type.hpp>
#include <ferry/detail/visitor.hpp>

namespace ferry::detail {

/// The object under description, and which of its words have been listed so far.
/// When a description is inlined, the compiler folds all of this into constants.
class scope {
 public:
  static constexpr std::size_t word = sizeof(void*);

  /// Objects up to this size are tracked in one mask, a bit a word.
  static constexpr std::size_t mask_bytes = 64 * word;

  struct stretch {
    std::size_t begin;
    std::size_t end;
  };

  /// What a larger object's description has listed.
  using ledger = std::vector<stretch>;

  scope(visitor& listener, const void* object, const element_type& type, ledger* large, bool owned)
      : listener_(&listener), object_(object), type_(&type), ledger_(large), owned_(owned) {}

  [[nodiscard]] visitor& listener() const { return *listener_; }
  [[nodiscard]] bool owned() const { return owned_; }

  [[nodiscard]] bool holds(const volatile void* member) const { return offset_of(member) < type_->size; }

  /// Whether elements that start here belong to the object: they lie in it, or run on from its end.
  [[nodiscard]] bool runs_on_to(const volatile void* first) const { return offset_of(first) <= type_->size; }

  /// Where the object keeps its `nth` reference to `referent`; null if it has no more.
  [[nodiscard]] const void* reference_to(const volatile void* referent, std::size_t nth) const {
    return find_reference(object_, *type_, referent, nth);
  }

  /// Notes that `bytes` at `member` are described. False, after a report, if they are no part of the object.
  [[gnu::always_inline]] bool admit(const volatile void* member, std::size_t bytes, location where) {
    if (where.file != nullptr) last_call_ = where;
    const std::size_t offset = offset_of(member);
    if (offset > type_->size || bytes > type_->size - offset) [[unlikely]] {
      report(mistake::cause::not_a_member, where);
      return false;
    }
    if (ledger_ != nullptr) {
      ledger_->push_back({offset, offset + bytes});
    } else {
      listed_ |= mask_of(offset, bytes);
    }
    return true;
  }

  /// As `admit`, for a pointer.
  [[gnu::always_inline]] bool admit_pointer(const void* slot, location where) {
    const std::uint64_t before = listed_;
    if (!admit(slot, word, where)) return false;
    if (ledger_ == nullptr && listed_ == before) listener_->relisted(slot);
    return true;
  }

  [[gnu::always_inline]] void report(mistake::cause cause, location where, long long count = 0) const {
    report(*listener_, object_, cause, *type_, where, count);
  }

  [[nodiscard]] bool may_be_incomplete(std::uint64_t required) const { return (required & ~listed_) != 0; }

  /// Reports the pointers and containers that were left out, skips the locks, and sets `required` for the next object
  /// of this type.
  [[gnu::always_inline]] void check_complete(std::atomic<std::uint64_t>& required) const {
    report_omissions(*listener_, object_, *type_, listed_, ledger_, last_call_, required);
  }

  /// The words in which a pointer among these bytes can start. In a packed struct it may end in the next.
  static constexpr std::uint64_t mask_of(std::size_t offset, std::size_t bytes) {
    if (bytes < word) return 0;
    const std::uint64_t last = std::uint64_t{1} << ((offset + bytes - word) / word);
    return last + (last - (std::uint64_t{1} << (offset / word)));
  }

 private:
  [[nodiscard]] std::size_t offset_of(const volatile void* member) const {
    return reinterpret_cast<std::uintptr_t>(member) - reinterpret_cast<std::uintptr_t>(object_);
  }

  /// These take the scope apart. Its address then stays private, and its members are not read two at a time just after
  /// they were written one at a time, which stalls.
  static void report(visitor& listener, const void* object, mistake::cause cause, const element_type& type,
                     location where, long long count);
  static const void* find_reference(const void* object, const element_type& type, const volatile void* referent,
                                    std::size_t nth);
  static void report_omissions(visitor& listener, const void* object, const element_type& type, std::uint64_t listed,
                               ledger* large, location where, std::atomic<std::uint64_t>& required);

  visitor* listener_;
  const void* object_;
  const element_type* type_;
  ledger* ledger_;
  std::uint64_t listed_ = 0;
  location last_call_;
  bool owned_;
};

}  // namespace ferry::detail
