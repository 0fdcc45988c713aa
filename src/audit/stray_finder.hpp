#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ferry/detail/element_type.hpp>

#include "support/address.hpp"

namespace ferry::detail {

/// Knows where types could hide a pointer from the inspector.
class stray_finder {
 public:
  /// The offsets of the words that are not known to be numbers, padding, or pointers that `upload` checks itself.
  const std::vector<std::size_t>& opaque_words(const element_type& type, const void* object) {
    auto& [known, offsets] = recent_[address_of(&type) / alignof(element_type) % recent_.size()];
    if (known != &type) [[unlikely]] {
      offsets = &find_opaque_words(type, object);
      known = &type;
    }
    return *offsets;
  }

 private:
  const std::vector<std::size_t>& find_opaque_words(const element_type& type, const void* object);

  std::unordered_map<const element_type*, std::vector<std::size_t>> known_;
  std::array<std::pair<const element_type*, const std::vector<std::size_t>*>, 256> recent_ = {};
};

/// Knows which values look like host pointers. Any thread may ask.
class pointer_test {
 public:
  pointer_test();

  [[nodiscard]] bool passes(address value);

 private:
  address lowest_pointer_;
  std::once_flag listed_;
  std::vector<interval> mappings_;
};

/// The words of some adjacent elements that look like host pointers, and that their descriptions do not list.
class strays {
 public:
  struct word {
    address at;
    address object;
    const element_type* type;
  };

  /// Starts on the elements from `first` on.
  void restart(address first) {
    for (const word& old : suspects_) open_[old.at - first_] = 0;
    suspects_.clear();
    listed_.clear();
    first_ = first;
  }

  /// Searches an element, or a part of one. What is known of a part replaces what was guessed from the whole.
  void search(address object, const element_type& type, const std::vector<std::size_t>& opaque_words) {
    if (!suspects_.empty()) dismiss({object, object + type.size});
    for (const std::size_t offset : opaque_words) suspect({object + offset, object, &type});
  }

  void note_listed(address member, std::size_t bytes) { listed_.push_back({member, member + bytes}); }

  /// In order of address. For when the descriptions have finished.
  const std::vector<word>& unlisted(pointer_test& pointers) {
    if (!suspects_.empty()) sift(pointers);
    return suspects_;
  }

 private:
  void suspect(const word& found);
  void dismiss(interval words);
  void sift(pointer_test& pointers);

  address first_ = 0;
  std::vector<word> suspects_;
  std::vector<interval> listed_;

  /// For each byte from `first_` on, whether a word that starts there is still a suspect.
  std::vector<std::uint8_t> open_;
};

}  // namespace ferry::detail
