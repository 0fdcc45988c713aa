#pragma once

// A description may read a length through a pointer, or use its element's address. A copy of the element then does not
// tell what it would say, and the arrays that it reads are part of the shape. No type shows this, so ferry finds out by
// experiment: it describes copies whose pointers are tagged, so that nothing can be read through them unnoticed.

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "support/mapped_memory.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {

/// What a structure's descriptions depend on, besides their own elements' bytes.
class dependence {
 public:
  [[nodiscard]] bool is_local() const { return !everything_ && arrays_.empty(); }

  /// They read other described elements, and so may read whatever those lead to.
  [[nodiscard]] bool reads_everything() const { return everything_; }
  [[nodiscard]] bool reads(const site& from) const { return everything_ || arrays_.contains(key_of(from)); }

  /// These elements' description says something else of a copy.
  [[nodiscard]] bool needs_in_place(const element_type* type) const { return in_place_.contains(type); }

  /// False if part of the structure could not be tried, as the host had changed it.
  [[nodiscard]] bool is_complete() const { return complete_; }

 private:
  friend class experiment;
  friend dependence find_dependence(const record& walked, root& roots, team& workers);

  using site_key = std::tuple<const role*, const char*, unsigned>;
  static site_key key_of(const site& from) { return {from.as, from.where.file, from.where.line}; }

  std::set<site_key> arrays_;
  std::set<const element_type*> in_place_;
  bool everything_ = false;
  bool tags_skipped_ = true;  ///< Until a skipped pointer proves to lead out of the structure.
  bool complete_ = true;
};

/// Only the user's own descriptions can depend on anything.
bool has_user_code(const record& walked);

/// Tries the host's elements, until their descriptions read nothing new.
dependence find_dependence(const record& walked, root& roots, team& workers);

/// What one pass over tagged copies brings to light. Any thread may add to it.
class experiment {
 public:
  static constexpr replay_mode mode = {.guarded = true, .displaced = true, .watched = true};

  experiment(const record& walked, dependence& known) : walked_(&walked), known_(&known) {}

  /// `copy` has the host's pointers.
  void tag(const block& in, const slice& held, std::byte* copy);

  /// False once a description has gone wrong, as the rest of the pass, or of that type, would prove nothing.
  [[nodiscard]] bool wants(const element_type& type) {
    return !spoilt_.load(std::memory_order_relaxed) && settled_slot(type).load(std::memory_order_relaxed) != &type;
  }

  [[noreturn]] void note_difference(const difference& found);
  void note_wild_read(const element_type& type, const wild_read& read);
  void note_counts(std::span<const interval> counts);
  void note_array(const site& from);
  void note_captures() { has_captures_ = true; }

  /// Adds what was read to the dependence. True if that was news.
  bool conclude(team& workers);

 private:
  void note_misled(const element_type* type);

  void tag_unlisted(const slice& held, interval offsets, std::byte* copy, const element_type& type);
  bool is_readable(interval bytes);
  void add_arrays_within_reach(team& workers);
  std::atomic<const element_type*>& settled_slot(const element_type& type) {
    return settled_[address_of(&type) / sizeof(type) % settled_.size()];
  }

  const record* walked_;
  dependence* known_;
  mapped_memory memory_;
  std::atomic<int> questions_ = 0;
  std::once_flag listed_;
  std::vector<interval> readable_;
  std::mutex mutex_;
  std::vector<interval> places_;
  std::set<dependence::site_key> arrays_;
  std::set<const element_type*> misled_;
  std::atomic<bool> spoilt_ = false;
  std::array<std::atomic<const element_type*>, 31> settled_ = {};
  bool has_captures_ = false;
  bool read_a_tag_ = false;
  bool reads_holders_ = false;
};

}  // namespace ferry::detail
