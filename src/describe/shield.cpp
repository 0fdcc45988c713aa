#include <utility>

#include <ferry/members.hpp>

namespace ferry::detail {
namespace {

thread_local bool answering = false;

}  // namespace

bool shield::is_answering() { return answering; }

template <class Call>
void shield::forward(const Call& call) {
  if (held_) return;
  const bool before = std::exchange(answering, true);
  try {
    call();
  } catch (...) {
    held_ = std::current_exception();
  }
  answering = before;
}

void shield::list(const listing& call) {
  forward([&] { behind_->list(call); });
}

void shield::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  forward([&] { behind_->list_array(slot, count, as, from); });
}

void shield::report(const mistake& found) {
  forward([&] { behind_->report(found); });
}

std::size_t shield::measure(const void* slot, const sentinel& end, location where) {
  std::size_t count = 0;
  forward([&] { count = behind_->measure(slot, end, where); });
  return count;
}

identity shield::identify(const void* slot, const hierarchy& candidates, location where) {
  identity found{};
  forward([&] { found = behind_->identify(slot, candidates, where); });
  return found;
}

void shield::relisted(const void* slot) {
  forward([&] { behind_->relisted(slot); });
}

void shield::mend_range(const void* first_slot, const void* last_slot) {
  forward([&] { behind_->mend_range(first_slot, last_slot); });
}

void shield::listed_hidden(const void* owner, std::size_t bytes) {
  forward([&] { behind_->listed_hidden(owner, bytes); });
}

void shield::read_count(const void* count, std::size_t bytes) {
  forward([&] { behind_->read_count(count, bytes); });
}

void shield::enter(const void* object, const element_type& type) {
  // The first is the shielded object, of which the other visitor has heard already.
  if (std::exchange(entered_, true)) forward([&] { behind_->enter(object, type); });
}

}  // namespace ferry::detail
