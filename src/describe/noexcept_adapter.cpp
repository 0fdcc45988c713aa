#include <utility>

#include <ferry/members.hpp>

namespace ferry::detail {
namespace {

thread_local bool answering = false;

}  // namespace

bool noexcept_adapter::is_answering() { return answering; }

template <class Call>
void noexcept_adapter::forward(const Call& call) {
  if (held_) return;
  const bool before = std::exchange(answering, true);
  try {
    call();
  } catch (...) {
    held_ = std::current_exception();
  }
  answering = before;
}

void noexcept_adapter::list(const listing& call) {
  forward([&] { behind_->list(call); });
}

void noexcept_adapter::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  forward([&] { behind_->list_array(slot, count, as, from); });
}

void noexcept_adapter::report(const mistake& found) {
  forward([&] { behind_->report(found); });
}

std::size_t noexcept_adapter::measure(const void* slot, const sentinel& end, location where) {
  std::size_t count = 0;
  forward([&] { count = behind_->measure(slot, end, where); });
  return count;
}

identity noexcept_adapter::identify(const void* slot, const hierarchy& candidates, location where) {
  identity found{};
  forward([&] { found = behind_->identify(slot, candidates, where); });
  return found;
}

void noexcept_adapter::relisted(const void* slot) {
  forward([&] { behind_->relisted(slot); });
}

void noexcept_adapter::mend_range(const void* first_slot, const void* last_slot) {
  forward([&] { behind_->mend_range(first_slot, last_slot); });
}

void noexcept_adapter::listed_hidden(const void* owner, std::size_t bytes) {
  forward([&] { behind_->listed_hidden(owner, bytes); });
}

void noexcept_adapter::read_count(const void* count, std::size_t bytes) {
  forward([&] { behind_->read_count(count, bytes); });
}

void noexcept_adapter::enter(const void* object, const element_type& type) {
  // The first is the shielded object, of which the other visitor has heard already.
  if (std::exchange(entered_, true)) forward([&] { behind_->enter(object, type); });
}

}  // namespace ferry::detail
