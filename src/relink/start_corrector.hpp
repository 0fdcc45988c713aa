#pragma once

#include <cstddef>

#include <ferry/detail/visitor.hpp>

#include "relink/translation.hpp"

namespace ferry::detail {

/// Stands between a description that runs on translated elements and its visitor.
///
/// One device address may be the end of an array and the start of the next, which lie apart on the host. A translation
/// goes by what the word was before, but in a union it may be something else now. The call that lists it decides.
class start_corrector final : public visitor {
 public:
  start_corrector(const translation& words, interval elements, visitor& next)
      : words_(&words), elements_(elements), original_(words.original(elements.begin)), next_(&next) {}
  start_corrector(const start_corrector&) = delete;
  start_corrector& operator=(const start_corrector&) = delete;
  ~start_corrector() = default;

  void list(const listing& call) override;
  void list_array(const void* slot, std::size_t count, const role& as, call_site from) override;
  std::size_t measure(const void* slot, const sentinel& end, location where) override;
  identity identify(const void* slot, const hierarchy& candidates, location where) override;
  void mend_range(const void* first_slot, const void* last_slot) override;

  void list_growable(const listing& room, std::size_t size) override { next_->list_growable(room, size); }
  void report(const mistake& found) override { next_->report(found); }
  void relisted(const void* slot) override { next_->relisted(slot); }

 private:
  /// Takes the word for a pointer to an element, not past one. False if it does not point into the mirror.
  bool settle_start(const void* slot) const;

  /// What the device has in place of a word of the elements; 0 for a word anywhere else.
  [[nodiscard]] address untranslated(const void* slot) const {
    return elements_.contains(address_of(slot)) ? load_word(original_ + (address_of(slot) - elements_.begin)) : 0;
  }

  const translation* words_;
  interval elements_;
  const std::byte* original_;
  visitor* next_;
};

}  // namespace ferry::detail
