#include "audit/auditor.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "audit/explanations.hpp"
#include "describe/each_depth.hpp"
#include "describe/fault.hpp"

namespace ferry::detail {

void auditor::leave_after_wild_read() {
  if (fault_guard::has_faulted()) throw abandoned{};
}

void auditor::note(errc code, location where, const explanation& explain, std::size_t member_offset) {
  leave_after_wild_read();
  sound_ = false;
  log_->add(code, where, at_, explain, member_offset);
}

template <class Description>
bool auditor::survive(const Description& description) {
  try {
    const std::optional<wild_read> read = guard_.run(description);
    if (!read) return true;
    const location where = current().last_call;
    note(errc::bad_pointer, where, [&] { return explain_crash(read->place, where); }, 0);
  } catch (const fault& found) {
    note(found.code, found.where, [&] { return found; }, 0);
  } catch (const abandoned&) {  // NOLINT(bugprone-empty-catch): it has been noted
  }
  return false;
}

bool auditor::describe_one_by_one(const job& elements) {
  const reached_element outer = at_;
  const std::size_t endless_before = endless_.size();
  bool finished = true;
  for (std::size_t i = 0; i != elements.count; ++i) {
    // Each of the thousands of levels above an endless each may have many elements left, which would say no more.
    if (elements.each_depth() > 1 && endless_.size() != endless_before) break;
    const job one = elements.part(i, 1);
    const nesting own(*this, one.bytes(), one.each_depth());
    at_ = {one.from, one.index};
    if (!survive([&] { describe_elements(one); })) {
      finished = false;
      continue;
    }
    const location where = current().last_call;
    for (const strays::word& word : unlisted_words()) {
      const auto explain = [&] { return explain_stray(word.at, word.object, *word.type, where); };
      log_->add(errc::undescribed, where, at_, explain, word.at - word.object);
    }
  }
  at_ = outer;
  return finished;
}

bool auditor::run(root& roots) {
  survive([&] { roots.describe(*this); });
  for (; !queue_.empty(); queue_.pop_front()) describe_one_by_one(queue_.front());
  for (const link_check::link& bad : std::move(links_).dangling()) {
    sound_ = false;
    log_->add(errc::bad_link, bad.where, bad.at, [&] { return explain_dangling_link(bad.target, bad.where); });
  }
  return sound_;
}

void auditor::take_array(const listing& call, interval bytes) {
  leave_after_wild_read();
  links_.add_array(bytes);
  if (call.each != nullptr) {
    run_each(call, bytes);
  } else if (needs_visit(call)) {
    job all{call.as->type, nullptr, bytes.begin, call.count, 0};
    claimant_.claim({all.type, true}, all.first, all.count, [&](std::size_t index, std::size_t count) {
      if (all.from == nullptr) all.from = &origins_.add(*all.type, at_);
      queue_.push_back(all.part(index, count));
    });
  }
}

void auditor::pass_over(const listing& call, std::size_t bytes) {
  leave_after_wild_read();
  const address first = address_of(call.target);
  if (call.as->does != role::verb::scratch)
    links_.add_unread_array({first, first + std::min<std::size_t>(bytes, UINTPTR_MAX - first)});
}

void auditor::take_link(const listing& call) {
  leave_after_wild_read();
  if (links_.add_link(address_of(call.slot), {address_of(call.target), call.where, at_})) origins_.keep_all();
}

void auditor::run_each(const listing& call, interval bytes) {
  const std::size_t depth = current().each_depth;
  const std::tuple site(static_cast<const void*>(call.where.file), call.where.line, call.as);
  // Going as deep again from every other element could take for ever.
  if (depth != 0 && endless_.contains(site)) throw abandoned{};
  try {
    require_stack_for_each(depth, 0, call.where);
  } catch (const fault&) {
    endless_.insert(site);
    throw;
  }

  const running_each each{*call.each, depth + 1};
  const job all{call.as->type, &each, bytes.begin, call.count, 0, &origins_.add(*call.as->type, at_)};
  bool finished = true;
  const auto run_part = [&](interval part) { finished &= describe_one_by_one(all.part_over(part)); };
  if (is_pure(call)) {
    finished_.run_new(call, bytes, run_part);
  } else {
    run_part(bytes);
  }
  origins_.release(*all.from);
  if (!finished) throw abandoned{};
}

}  // namespace ferry::detail
