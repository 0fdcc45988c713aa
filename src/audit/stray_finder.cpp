#include "audit/stray_finder.hpp"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

#include "support/mappings.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t word_bytes = sizeof(address);

/// Smaller values are far more likely to be numbers, unless the heap itself lies there, as it does without PIE.
constexpr address usual_lowest_pointer = address{1} << 32;

/// A larger mapping is a sanitizer's shadow memory, into which all sorts of numbers would seem to point.
constexpr std::size_t largest_real_mapping = std::size_t{1} << 40;

}  // namespace

const std::vector<std::size_t>& stray_finder::find_opaque_words(const element_type& type, const void* object) {
  if (const auto known = known_.find(&type); known != known_.end()) return known->second;

  std::vector<unsigned char> opaque(type.size);
  const part_list parts = type.mark_opaque(opaque.data()) ? type.parts(object) : part_list{};
  std::vector<std::size_t> offsets;
  for (const part& member : parts) {
    if (!member.is_always_there()) continue;
    const std::size_t size = member.type->size;
    std::fill_n(opaque.begin() + static_cast<std::ptrdiff_t>(member.offset), member.count * size, 0);
    if (member.is != part::nature::object) continue;
    for (const std::size_t inner : find_opaque_words(*member.type, bytes_at(address_of(object) + member.offset))) {
      for (std::size_t i = 0; i != member.count; ++i) offsets.push_back(member.offset + (i * size) + inner);
    }
  }
  for (std::size_t offset = 0; offset + word_bytes <= type.size; offset += word_bytes) {
    if (std::ranges::count(std::span(opaque).subspan(offset, word_bytes), 0) == 0) offsets.push_back(offset);
  }
  return known_[&type] = std::move(offsets);
}

pointer_test::pointer_test() : lowest_pointer_(address_of(sbrk(0)) < usual_lowest_pointer ? 1 : usual_lowest_pointer) {}

bool pointer_test::passes(address value) {
  if (value < lowest_pointer_ || value > address_mask) return false;
  std::call_once(listed_, [this] {
    for (const interval next : readable_mappings()) {
      if (mappings_.empty() || mappings_.back().end != next.begin) mappings_.push_back(next);
      mappings_.back().end = next.end;
    }
  });
  const auto next = std::ranges::upper_bound(mappings_, value, {}, &interval::end);
  return next != mappings_.end() && next->contains(value) && next->size() < largest_real_mapping;
}

void strays::suspect(const word& found) {
  const address value = load_word(bytes_at(found.at));
  if (value == 0 || value > address_mask) return;
  const std::size_t offset = found.at - first_;
  if (offset >= open_.size()) open_.resize(offset + 1);
  suspects_.push_back(found);
  open_[offset] = 1;
}

void strays::dismiss(interval words) {
  if (words.size() < word_bytes) return;
  const interval starts = clip({words.begin, words.end - word_bytes + 1}, {first_, first_ + open_.size()});
  if (starts.size() != 0) std::fill_n(&open_[starts.begin - first_], starts.size(), 0);
}

void strays::sift(pointer_test& pointers) {
  for (const interval member : listed_) dismiss(member);
  // A word that was suspected twice is named by the innermost part that holds it, which came last.
  std::ranges::reverse(suspects_);
  std::erase_if(suspects_, [&](const word& one) {
    return std::exchange(open_[one.at - first_], 0) == 0 || !pointers.passes(load_word(bytes_at(one.at)));
  });
  std::ranges::sort(suspects_, {}, &word::at);
}

}  // namespace ferry::detail
