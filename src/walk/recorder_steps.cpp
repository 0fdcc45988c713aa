// How a recorder goes through elements: in short steps, between which blocks close and work is shared out.

#include <algorithm>
#include <atomic>
#include <cassert>
#include <mutex>

#include "describe/each_depth.hpp"
#include "walk/recorder.hpp"

namespace ferry::detail {

void recorder::describe(root& roots) {
  builder_.open(std::nullopt);
  builder_.add_argument();
  to_strip_ = edge::no_slot - address_of(static_cast<const void*>(&roots.first));
  roots.describe(*this);
  settle_candidates();
}

void recorder::close() {
  if (nested_) nested_->close();
  builder_.close();
}

/// An element of a new type may turn out to hold a whole structure, so it is tried alone.
std::size_t recorder::step_for(const element_type& type) {
  if (&type != last_type_) return 1;
  return std::max<std::size_t>(1, std::min(tuned.block_edges / 8 / element_effort_, tuned.block_bytes / 8 / type.size));
}

void recorder::next_block() {
  assert(candidate_count_ == 0 && !has_successor_);
  close();
  builder_.open(outer_ != nullptr ? std::optional(outer_->builder_.owner()) : std::nullopt);
}

/// True if the elements start a slice.
bool recorder::describe_slice(const pending& work, const each_call* each, std::size_t index, bool continued) {
  const bool started = builder_.add_elements(work, continued);
  const lens* const through = thread_->context.through;
  to_strip_ = builder_.last_slice().strip - builder_.last_slice().host;

  const std::size_t edges_before = builder_.edge_count();
  const each_call description = each != nullptr ? *each : each_call{work.type->describe, nullptr};
  if (through != nullptr) {
    through->describe(*this, description, {work.host, work.host + work.bytes()}, work.count(), index);
  } else {
    description.describe(*this, bytes_at(work.host), work.count(), description.context, index);
  }
  settle_candidates();
  thread_->effort += builder_.edge_count() - edges_before + work.count();
  return started;
}

/// The same for part of an array, by which it learns how long the next step may be.
bool recorder::describe_step(const pending& work, const each_call* each, std::size_t index, bool continued) {
  const std::size_t effort_before = thread_->effort;
  const bool started = describe_slice(work, each, index, continued);
  const std::size_t spent = thread_->effort - effort_before;
  element_effort_ = work.count() <= 1 ? spent : spent / work.count();
  last_type_ = work.type;
  return started;
}

void recorder::describe_queued() {
  work_queue& nearby = thread_->nearby;
  work_queue& queue = thread_->queue;
  if (!builder_.is_open() || builder_.is_full()) [[unlikely]] {
    next_block();
    nearby.give_away(nearby.elements(), queue);
  }
  const std::size_t effort_before = thread_->effort;
  const std::size_t queued_before = queue.elements();
  bring_objects_near();
  std::size_t taken = queued_before - queue.elements();
  if (nearby.empty()) {
    const pending work = queue.take(step_for(*queue.front().type));
    taken = work.count();
    describe_step(work, nullptr, 0, !thread_->context.is_spread);
  } else {
    const pending work = nearby.take(1);
    describe_slice(work, nullptr, 0, !thread_->context.is_spread);
    if (thread_->context.through == nullptr && block_builder::is_short_object(*work.type)) describe_next_objects();
  }

  recent_effort_ += thread_->effort - effort_before;
  recent_elements_ += taken;
  if (recent_effort_ > 4 * tuned.block_edges && recent_elements_ > 1) {
    recent_effort_ /= 2;
    recent_elements_ /= 2;
  }
}

/// Keeps enough objects nearby for the next ones to be prefetched.
void recorder::bring_objects_near() {
  work_queue& nearby = thread_->nearby;
  work_queue& queue = thread_->queue;
  if (nearby.elements() > work_queue::lookahead) return;
  while (nearby.elements() < 4 * work_queue::lookahead && !queue.empty() && queue.front().count() == 1) {
    if (nearby.is_short()) __builtin_prefetch(bytes_at(queue.front().host));
    nearby.push(queue.front());
    queue.drop_front();
  }
}

/// False if the step should end: there are none, or too few while others wait.
inline bool recorder::claim_more_nearby(bool more_wait) {
  if (candidate_count_ != 0) claim_objects();
  return !thread_->nearby.empty() && (!more_wait || !thread_->nearby.is_short());
}

/// A step through lone objects, such as the nodes of a list, with nothing done for each that can be done once.
void recorder::describe_next_objects() {
  work_queue& nearby = thread_->nearby;
  const bool more_wait = !thread_->queue.empty() && thread_->queue.front().count() == 1;
  const std::size_t before = builder_.edge_count() + builder_.slice_count();
  const std::size_t edge_limit = builder_.edge_count() + (tuned.block_edges / 8);
  const std::size_t strip_limit = builder_.strip_end() + (tuned.block_bytes / 8);
  while (builder_.edge_count() < edge_limit && builder_.strip_end() < strip_limit) {
    const element_type* type = nullptr;
    address host = 0;
    if (has_successor_) {
      if (more_wait || !builder_.add_next_object(successor_)) break;
      has_successor_ = false;
      type = successor_.type;
      host = successor_.host;
    } else {
      if (nearby.is_short() && !claim_more_nearby(more_wait)) break;
      if (!builder_.add_next_object(nearby.front())) break;
      type = nearby.front().type;
      host = nearby.front().host;
      nearby.pop();
    }
    to_strip_ = builder_.strip_end() - type->size - host;
    type->describe(*this, bytes_at(host), 1, nullptr, 0);
  }
  settle_candidates();
  thread_->effort += builder_.edge_count() + builder_.slice_count() - before;
}

void recorder::list_each(const listing& call, const pending& work, std::size_t index) {
  require_stack_for_each(depth_, address_of(call.slot), call.where);
  running_each_ = &call;
  if (!nested_) nested_ = std::make_unique<recorder>(*thread_, this);
  nested_slices_.clear();
  nested_->describe_with_each(work, *call.each, index, nested_slices_);
  for (nested_slice described : nested_slices_) {
    described.edge_index = builder_.edge_count() - 1;
    builder_.add_nested(described);
  }
}

void recorder::describe_with_each(pending work, const each_call& each, std::size_t index, slice_list& described) {
  for (bool continued = false; work.count() != 0; continued = true) {
    if (continued && work.count() > 1 && work.count() * element_effort_ >= 2 * tuned.thread_edges &&
        thread_->context.workers.vacancies() > 0) {
      share_each(work, each, index, described);
      return;
    }
    const std::size_t count = std::min(work.count(), step_for(*work.type));
    if (!builder_.is_open() || builder_.is_full()) next_block();
    if (describe_step(work.take(count), &each, index, continued))
      described.push_back({0, builder_.id(), builder_.slice_index()});
    index += count;
  }
}

void recorder::share_each(const pending& work, const each_call& each, std::size_t index, slice_list& described) {
  walk_context& context = thread_->context;
  const std::size_t threads = std::min({work.count(), work.count() * element_effort_ / tuned.thread_edges,
                                        static_cast<std::size_t>(context.workers.size())});
  const std::size_t share = std::max(divide_up(work.count(), threads * 8),
                                     std::min(tuned.thread_edges / element_effort_, work.count() / threads));
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  context.claimed.share();
  context.workers.together(threads, [&] {
    walk_thread thread(context);
    recorder helper(thread, outer_);
    slice_list own;
    try {
      helper.session([&] {
        for (std::size_t first = next.fetch_add(share); first < work.count(); first = next.fetch_add(share)) {
          pending rest = work;
          rest.take(first);
          helper.describe_with_each(rest.take(std::min(share, rest.count())), each, index + first, own);
        }
      });
    } catch (...) {
      next = work.count();
      throw;
    }
    const std::scoped_lock lock(mutex);
    described.insert(described.end(), own.begin(), own.end());
    thread.nearby.give_away(thread.nearby.elements(), thread_->queue);
    thread.queue.give_away(thread.queue.elements(), thread_->queue);
    thread_->effort += thread.effort;
  });
}

}  // namespace ferry::detail
