#include "walk/traversal.hpp"

#include <algorithm>
#include <utility>

#include "support/fault_guard.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {
namespace {

/// The work after which a thread looks for help.
std::size_t stint() { return divide_up(tuned.thread_edges, 4); }

/// How many elements to describe at once. One may lead to megabytes, so it starts with few and learns.
class pace {
 public:
  /// The copies stay in the first-level cache.
  [[nodiscard]] std::size_t elements(const element_type& type) const {
    const std::size_t most_bytes = tuned.block_bytes / 16;
    return elements_ * type.size <= most_bytes ? elements_ : std::max<std::size_t>(1, most_bytes / type.size);
  }

  /// Whether a stint has passed since it last said so.
  bool note(std::size_t work) {
    constexpr std::size_t most_elements = 512;
    if (work < stint()) elements_ = std::min(2 * elements_, most_elements);
    since_stint_ += work;
    if (since_stint_ < stint()) return false;
    since_stint_ = 0;
    return true;
  }

 private:
  std::size_t elements_ = 4;
  std::size_t since_stint_ = 0;
};

/// Moves the newest elements of the backlog into `batch`. Going deep first keeps the backlog short, and taking
/// several arrays at once lets their cache misses, or their fetches, overlap.
void take_batch(std::vector<job>& backlog, const pace& speed, std::vector<job>& batch) {
  batch.clear();
  for (std::size_t room = speed.elements(*backlog.back().type); room != 0 && !backlog.empty();) {
    job& newest = backlog.back();
    const std::size_t count = std::min({room, newest.count, speed.elements(*newest.type)});
    batch.push_back(newest.part(0, count));
    room -= count;
    if (count != newest.count) {
      newest = newest.part(count, newest.count - count);
      return;
    }
    backlog.pop_back();
  }
}

/// Takes half of each long array, and every other short one.
std::vector<job> take_half(std::vector<job>& backlog) {
  constexpr std::size_t long_array = 8;
  std::vector<job> taken;
  std::size_t kept = 0;
  bool gives = true;
  for (const job next : backlog) {
    if (next.count >= long_array || backlog.size() == 1) {
      const std::size_t half = next.count / 2;
      taken.push_back(next.part(half, next.count - half));
      backlog[kept++] = next.part(0, half);
    } else if (std::exchange(gives, !gives)) {
      taken.push_back(next);
    } else {
      backlog[kept++] = next;
    }
  }
  backlog.resize(kept);
  return taken;
}

template <class Task>
void run_guarded(const Task& task) {
  if (const std::optional<wild_read> read = fault_guard().run(task)) throw wild_read(*read);
}

/// What follows a wild read means nothing. The guard drops this exception, and gives the read.
std::size_t describe_or_stop(traversal::worker& self, std::span<const job> jobs) {
  const std::size_t work = self.describe(jobs);
  if (fault_guard::has_faulted()) throw wild_read{};
  return work;
}

}  // namespace

void traversal::traverse(const std::function<void()>& list_roots) {
  const auto start = [&] {
    worker& first = take_worker();
    list_roots();
    drain(first);
  };
  group_.run_and_wait([&] { run_guarded(start); }, true);
}

void traversal::drain(worker& self) {
  pace speed;
  std::vector<job> batch;
  while (!self.backlog.empty() && !group_.failed()) {
    if (self.backlog.size() == 1 && self.backlog.front().count == 1) {
      // Along a list, it trades places with the batch: copying what was just written would stall.
      batch.swap(self.backlog);
      self.backlog.clear();
    } else {
      take_batch(self.backlog, speed, batch);
    }
    if (speed.note(describe_or_stop(self, batch))) share_backlog(self);
  }
  put_back(self);
}

void traversal::share_backlog(worker& self) {
  const bool divisible = self.backlog.size() > 1 || (!self.backlog.empty() && self.backlog.front().count > 1);
  if (!divisible || workers_->vacancies() <= 0) return;
  if (workers_->reserve(1) == 0) return;
  expect_company();
  worker& helper = take_worker();
  helper.backlog = take_half(self.backlog);
  group_.spawn([this, &helper] { run_guarded([&] { drain(helper); }); }, 1);
}

void traversal::describe_now(worker& caller, job elements) {
  for (pace speed; elements.count != 0;) {
    const job next = elements.part(0, std::min(elements.count, speed.elements(*elements.type)));
    elements = elements.part(next.count, elements.count - next.count);
    if (speed.note(describe_or_stop(caller, {&next, 1})) && elements.count > next.count && workers_->vacancies() > 0) {
      describe_together(caller, elements, next.count);
      return;
    }
  }
}

void traversal::describe_together(worker& caller, const job& elements, std::size_t step) {
  expect_company();
  // Each thread takes one stretch of a few steps at a time, as neighbours tend to lead to neighbours.
  const std::size_t stretch = step * divide_up(elements.count, step * 4 * static_cast<std::size_t>(workers_->size()));
  std::mutex backlog_mutex;
  workers_->for_each(divide_up(elements.count, stretch), [&](std::size_t i) {
    worker& helper = take_worker();
    const std::size_t end = std::min(elements.count, (i + 1) * stretch);
    run_guarded([&] {
      for (std::size_t from = i * stretch; from < end; from += step) {
        const job next = elements.part(from, std::min(step, end - from));
        describe_or_stop(helper, {&next, 1});
      }
    });
    const std::scoped_lock lock(backlog_mutex);
    caller.backlog.insert(caller.backlog.end(), helper.backlog.begin(), helper.backlog.end());
    put_back(helper);
  });
}

traversal::worker& traversal::take_worker() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return add_worker();
  worker* const taken = idle_.back();
  idle_.pop_back();
  return *taken;
}

void traversal::put_back(worker& idle) {
  idle.backlog.clear();
  const std::scoped_lock lock(mutex_);
  idle_.push_back(&idle);
}

}  // namespace ferry::detail
