#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include <ferry/detail/visitor.hpp>

#include "audit/stray_finder.hpp"
#include "describe/fault.hpp"
#include "describe/sentinel_search.hpp"
#include "layout/layout.hpp"
#include "memory/target.hpp"
#include "record/place.hpp"
#include "support/mapped_memory.hpp"
#include "walk/residence_cache.hpp"
#include "walk/traversal.hpp"

namespace ferry::detail {

/// What all the threads and passes of an audit know of memory.
struct audit_context {
  audit_context(const target& chosen, address_lookup linked) : residences(chosen), outside(std::move(linked)) {}

  [[nodiscard]] bool leads_outside(address link) const { return outside && outside(link) != 0; }

  mapped_memory memory;
  pointer_test pointers;
  residence_cache residences;
  address_lookup outside;

  /// The roots are not const.
  bool pulls = true;
};

/// Checks each call in a description before the description goes on. What to do about a mistake, and how to go through
/// the elements, is up to the pass.
class checker : public visitor {
 public:
  void list(const listing& call) final;
  void list_array(const void* slot, std::size_t count, const role& as, call_site from) final;
  void report(const mistake& found) final;
  std::size_t measure(const void* slot, const sentinel& end, location where) final;
  identity identify(const void* slot, const hierarchy& candidates, location where) final;
  void enter(const void* object, const element_type& type) final;

 protected:
  /// Leaves a description, as its next line may read through the pointer that was just found to be bad.
  struct abandoned {};

  using explanation = std::function<fault()>;

  /// The elements under description.
  struct frame {
    interval bytes = {};
    std::size_t each_depth = 0;
    location last_call;
    strays words;
  };

  /// Makes a frame the current one while it lives.
  class nesting {
   public:
    nesting(checker& owner, interval bytes, std::size_t each_depth) : owner_(&owner), outer_(owner.frame_) {
      if (owner.depth_ == owner.frames_.size()) owner.frames_.push_back(std::make_unique<frame>());
      frame& own = *(owner.frame_ = owner.frames_[owner.depth_++].get());
      own.bytes = bytes;
      own.each_depth = each_depth;
      own.last_call = {};
      own.words.restart(bytes.begin);
    }
    nesting(const nesting&) = delete;
    nesting& operator=(const nesting&) = delete;
    ~nesting() {
      owner_->frame_ = outer_;
      --owner_->depth_;
    }

   private:
    checker* owner_;
    frame* outer_;
  };

  explicit checker(audit_context& context);
  ~checker() = default;

  /// `member_offset` tells apart the members of an element, for mistakes that have no place of their own.
  virtual void note(errc code, location where, const explanation& explain, std::size_t member_offset) = 0;

  /// An array that is safe to read.
  virtual void take_array(const listing& call, interval bytes) = 0;

  /// An array that has no elements, is scratch or on the device, or is about to be noted as unreadable.
  virtual void pass_over(const listing& call, std::size_t bytes) = 0;

  /// A link to host memory.
  virtual void take_link(const listing& call) = 0;

  bool may_read(const void* slot, location where) final;

  /// Runs the elements' description, or only searches them if they have none.
  void describe_elements(const job& elements);

  /// Whether the elements of an array with no `each` have a description, or words to search.
  bool needs_visit(const listing& call) {
    const element_type& type = *call.as->type;
    return type.describe != nullptr ||
           (includes(call.as->moves, flow::up) && !finder_.opaque_words(type, call.target).empty());
  }

  [[nodiscard]] frame& current() const { return *frame_; }
  [[nodiscard]] const std::vector<strays::word>& unlisted_words() const {
    return frame_->words.unlisted(context_->pointers);
  }

 private:
  void note_listed(const listing& call);
  void check_array(const listing& call);
  bool check_doubtful_array(const listing& call, interval bytes);
  void check_on_device(const listing& call);
  bool is_vtable(address word);
  [[noreturn]] void abandon(errc code, location where, const explanation& explain);

  audit_context* context_;
  mapping_window readable_;
  mapping_window writable_;
  stray_finder finder_;
  sentinel_search sentinels_;
  std::array<address, 61> vtables_ = {};

  /// Stands for the caller's argument.
  frame argument_;
  frame* frame_ = &argument_;
  std::vector<std::unique_ptr<frame>> frames_;
  std::size_t depth_ = 0;
};

}  // namespace ferry::detail
