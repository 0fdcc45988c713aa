#pragma once

// A description may read a length through a pointer, or use its element's address. A copy of the element then does not
// tell what it would say, and the arrays that it reads are part of the shape. No type shows this, and any value may
// change it. So copies are always described with their other pointers tagged, and nothing is read unnoticed.

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "shape/shape_check.hpp"
#include "support/mapped_memory.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {

/// What to tag in copies of one block.
struct block_tags {
  /// For each site, a bit for each placement. Empty if nothing is tagged: only the user's code can depend on anything.
  std::vector<std::uint16_t> by_site;

  /// It has words that no pointer's edge covers: skipped by the user, or in a class that ferry cannot see into.
  bool has_unlisted = false;
  bool is_nested = false;

  [[nodiscard]] bool empty() const { return by_site.empty(); }

  /// What a pointer at `offset` in the block's strip holds in a tagged copy of its slice.
  [[nodiscard, gnu::always_inline]] static address in_tagged_copy(const std::uint16_t* by_site, const block& in,
                                                                  const slice& held, const edge& listed,
                                                                  std::uint32_t offset, address pointer,
                                                                  const std::byte* copy) {
    if (pointer - held.host <= held.bytes) [[unlikely]] {
      if (const address inside = in_copy(in, held, offset, pointer, copy); inside != pointer) return inside;
    }
    const address is_wanted = by_site[listed.site_index()] >> static_cast<unsigned>(listed.how()) & 1U;
    return pointer | (is_wanted * tag_bits);
  }
};

/// What a structure's descriptions are known to depend on, besides their own elements' bytes. It only grows.
class dependence {
 public:
  /// Begins with the arrays that a description can reach by no element's pointer.
  dependence(const record& walked, root& roots, team& workers);

  [[nodiscard]] bool is_local() const { return !everything_ && arrays_.empty(); }

  /// They read other described elements, and so may read whatever those lead to.
  [[nodiscard]] bool reads_everything() const { return everything_; }
  [[nodiscard]] bool reads(const site& from) const { return everything_ || arrays_.contains(key_of(from)); }

  /// There is something that tags could bring to light.
  [[nodiscard]] bool needs_tags() const { return has_user_code_ && !everything_; }
  [[nodiscard]] bool has_user_code() const { return has_user_code_; }
  [[nodiscard]] const block_tags& tags_of(const block_summary& in) const { return tags_[in.id]; }

  /// These elements' description says something else of a copy.
  [[nodiscard]] bool needs_in_place(const element_type* type) const { return in_place_.contains(type); }

  /// It changes whenever an answer does.
  [[nodiscard]] std::size_t version() const { return arrays_.size() + (everything_ ? 1 : 0) + (tags_skipped_ ? 0 : 1); }

  /// Tries copies of all that the host still has, until their descriptions read nothing new.
  void study(root& roots, team& workers);
  [[nodiscard]] bool was_studied() const { return was_studied_; }

  /// Tries copies of the host's elements in `scope` once. True if they have the planned shape and read nothing new.
  bool vouches_for_host(const check_scope& scope, root& roots, team& workers);

  /// Adds the arrays that hold these host bytes.
  void add_read(std::vector<interval> places, team& workers);
  void assume_everything() { everything_ = true; }

 private:
  friend class experiment;

  using site_key = std::tuple<const role*, const char*, unsigned>;
  static site_key key_of(const site& from) { return {from.as, from.where.file, from.where.line}; }

  template <class Wanted, class Test>
  bool add_arrays(team& workers, const Wanted& wanted, const Test& test);
  void choose_tags(bool even_read = false);

  const record* walked_;
  std::set<site_key> arrays_;
  std::set<const element_type*> in_place_;
  std::vector<interval> explained_;  ///< Places that were read, and whose arrays have been looked for.
  std::vector<block_tags> tags_;
  bool has_user_code_;
  bool everything_;
  bool tags_skipped_ = true;  ///< Until a skipped pointer proves to lead out of the structure.
  bool was_studied_ = false;
};

/// What one pass over tagged copies brings to light. Any thread may add to it.
class experiment {
 public:
  /// Describes the copies that a subclass gives it.
  class observer : public replay_observer {
   public:
    explicit observer(experiment& trying);

    void differs(const difference& found) override;
    bool excuses(const block& in, const slice& held, const wild_read& read) final;
    void reads_counts(std::span<const interval> counts) final;
    void reads_array(const site& from) final;

   protected:
    ~observer() = default;
    [[nodiscard]] experiment& trying() const { return *trying_; }

   private:
    experiment* trying_;
  };

  explicit experiment(dependence& known) : known_(&known) {}

  [[nodiscard]] const dependence& known() const { return *known_; }

  /// For consecutive slices of a block that `has_unlisted`, whose strip begins at `strip`.
  void tag_unlisted(const block& in, std::span<const slice> slices, address strip);

  /// A description has gone wrong, so the rest of the pass would prove nothing.
  [[nodiscard]] bool is_spoilt() const { return spoilt_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool wants(const element_type* type) {
    return !is_spoilt() && settled_slot(type).load(std::memory_order_relaxed) != type;
  }

  /// Adds what was read to the dependence. True if the descriptions did nothing new.
  bool conclude(team& workers);

 private:
  friend class dependence;

  void note_misled(const element_type* type);
  void tag_list_heads(const slice& held, interval offsets, std::byte* copy, const element_type& type,
                      mapping_window& window);
  std::atomic<const element_type*>& settled_slot(const element_type* type) {
    return settled_[address_of(type) / sizeof(*type) % settled_.size()];
  }

  dependence* known_;
  mapped_memory memory_;
  std::mutex mutex_;
  std::vector<interval> places_;
  std::set<dependence::site_key> arrays_;
  std::set<const element_type*> misled_;
  std::atomic<bool> spoilt_ = false;
  std::array<std::atomic<const element_type*>, 31> settled_ = {};
  bool read_a_tag_ = false;
  bool reads_holders_ = false;
};

}  // namespace ferry::detail
