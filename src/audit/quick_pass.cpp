#include "audit/quick_pass.hpp"

#include <deque>
#include <memory>
#include <new>
#include <span>

#include "audit/word_map.hpp"
#include "describe/each_depth.hpp"
#include "walk/claims.hpp"
#include "walk/finished_eaches.hpp"
#include "walk/traversal.hpp"

namespace ferry::detail {
namespace {

/// From here on it is for the engine to say whether an array fits on the target, and an each on its stack.
constexpr std::size_t huge_array_bytes = std::size_t{1} << 30;
constexpr std::size_t deep_each = 16;

class quick_checker final : public checker, public traversal::worker {
 public:
  quick_checker(audit_context& context, traversal& owner, claims& claimed, word_map& words)
      : checker(context), owner_(&owner), claimant_(claimed), words_(words) {}
  quick_checker(const quick_checker&) = delete;
  quick_checker& operator=(const quick_checker&) = delete;
  ~quick_checker() = default;

  std::size_t describe(std::span<const job> jobs) override {
    const std::size_t work_before = work_;
    for (const job& elements : jobs) {
      const nesting own(*this, elements.bytes(), elements.each_depth());
      describe_elements(elements);
      if (!unlisted_words().empty()) throw abandoned{};
      work_ += elements.count;
    }
    return work_ - work_before;
  }

  void relisted(const void* /*slot*/) override { ordinary_ = false; }

  void list_growable(const listing& room, std::size_t size) override {
    ordinary_ = false;
    checker::list_growable(room, size);
  }

  /// False if it met something that is for the engine to judge.
  [[nodiscard]] bool finish() const {
    words_.finish();
    return ordinary_;
  }

 protected:
  void note(errc /*code*/, location /*where*/, const explanation& /*explain*/, std::size_t /*offset*/) override {
    throw abandoned{};
  }

  void take_array(const listing& call, interval bytes) override {
    ++work_;
    if (bytes.size() >= huge_array_bytes || call.slot == nullptr) ordinary_ = false;
    if (call.each != nullptr) {
      run_each(call, bytes);
      return;
    }
    const bool described = call.as->type->describe != nullptr;
    if (!described && !(call.as->may_be_inline && covers(current().bytes, bytes))) words_.add_payload(bytes);
    if (!needs_visit(call)) return;

    const job all{call.as->type, nullptr, bytes.begin, call.count, 0};
    const auto queue = [&](std::size_t index, std::size_t count) {
      const job& fresh = backlog.emplace_back(all.part(index, count));
      __builtin_prefetch(bytes_at(fresh.first));
      if (described) words_.add_holders(fresh.bytes());
    };
    if (call.count != 1) {
      claimant_.claim({all.type, true}, all.first, all.count, queue);
    } else if (claimant_.claim({all.type, true}, all.first)) {
      queue(0, 1);
    }
  }

  void pass_over(const listing& /*call*/, std::size_t bytes) override {
    if (bytes >= huge_array_bytes) ordinary_ = false;
  }

  void take_link(const listing& call) override { words_.add_link(address_of(call.target)); }

 private:
  void run_each(const listing& call, interval bytes) {
    const std::size_t depth = current().each_depth;
    require_stack_for_each(depth, 0, call.where);
    if (depth >= deep_each) ordinary_ = false;
    const running_each each{*call.each, depth + 1};
    const job all{call.as->type, &each, bytes.begin, call.count, 0};
    const auto run = [&](interval part) {
      words_.add_holders(part);
      owner_->describe_now(*this, all.part_over(part));
    };
    if (finished_eaches::is_worthwhile(call, depth)) {
      finished_.run_new(call, bytes, run);
    } else {
      run(bytes);
    }
  }

  traversal* owner_;
  claims::claimant claimant_;
  finished_eaches finished_;
  word_map::marker words_;
  std::size_t work_ = 0;
  bool ordinary_ = true;
};

class quick_pass final : public traversal {
 public:
  quick_pass(audit_context& context, team& workers) : traversal(workers), context_(&context) {}

  verdict run(root& roots) {
    try {
      traverse([&] { roots.describe(checkers_.front()); });
    } catch (const std::bad_alloc&) {
      throw;
    } catch (...) {
      // Even a description's own exception is left to the careful pass, which meets them in one order.
      return verdict::mistaken;
    }
    bool ordinary = true;
    for (const quick_checker& done : checkers_) ordinary &= done.finish();
    return ordinary && words_.is_plain(workers()) ? verdict::clean : verdict::up_to_engine;
  }

 protected:
  worker& add_worker() override { return checkers_.emplace_back(*context_, *this, claims_, words_); }

  void expect_company() override {
    claims_.share();
    words_.share();
  }

 private:
  audit_context* context_;
  claims claims_;
  word_map words_;
  std::deque<quick_checker> checkers_;
};

}  // namespace

verdict run_quick_pass(root& roots, audit_context& context, team& workers) {
  return std::make_unique<quick_pass>(context, workers)->run(roots);
}

}  // namespace ferry::detail
