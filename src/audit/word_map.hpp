#pragma once

#include <cstddef>

#include "support/address.hpp"
#include "support/byte_adder.hpp"
#include "support/byte_set.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Which words of the host's memory hold what, a bit for each. It proves the common case, in which the layout has
/// nothing to object to: no description shares its elements' bytes with another, and links lead to described elements.
class word_map {
 public:
  /// One thread's way to mark words.
  class marker {
   public:
    explicit marker(word_map& map) : map_(&map), holders_(map.holders_), payload_(map.payload_), links_(map.links_) {}

    /// Elements that are about to be described.
    void add_holders(interval bytes) {
      if ((bytes.begin | bytes.end) % word != 0) exact_ = false;
      holder_words_ += bytes.size() / word;
      holders_.add(words_of(bytes), map_->threads_);
    }

    void add_payload(interval bytes) { payload_.add(words_of(bytes), map_->threads_); }

    void add_link(address target) {
      if (target % word == 0 && target <= address_mask) {
        links_.add(target / word, map_->threads_);
      } else {
        exact_ = false;
      }
    }

    /// One thread at a time.
    void finish() const {
      map_->holder_words_ += holder_words_;
      map_->exact_ &= exact_;
    }

   private:
    static interval words_of(interval bytes) { return {bytes.begin / word, divide_up(bytes.end, word)}; }

    word_map* map_;
    downloading::byte_adder holders_;
    downloading::byte_adder payload_;
    downloading::byte_adder links_;
    std::size_t holder_words_ = 0;
    bool exact_ = true;
  };

  /// Call before a second thread marks.
  void share() {
    if (threads_ == downloading::company::alone) threads_ = downloading::company::shared;
  }

  /// For when all markers have finished.
  [[nodiscard]] bool is_plain(team& workers) const;

 private:
  static constexpr std::size_t word = sizeof(address);

  storage memory_;

  /// These hold words' numbers, not their addresses.
  downloading::byte_set holders_{memory_};
  downloading::byte_set payload_{memory_};
  downloading::byte_set links_{memory_};

  /// Words that were described twice count twice.
  std::size_t holder_words_ = 0;
  bool exact_ = true;
  downloading::company threads_ = downloading::company::alone;
};

}  // namespace ferry::detail
