#include "transfer/head_start.hpp"

#include <algorithm>
#include <cassert>
#include <mutex>
#include <new>

#include <ferry/error.hpp>

#include "transfer/holders.hpp"
#include "transfer/payload.hpp"
#include "transfer/transfer.hpp"

namespace ferry::detail {

namespace {

/// A heap whose arrays are all scattered gains nothing, as the cores are the limit, and may well prove to have some
/// that touch. A fresh one has a few such blocks too.
constexpr int most_scattered = 4;

/// Vtables for the device are found after the walk, and links are resolved then.
bool is_ordinary(const block& walked) {
  return walked.alignment <= long_array_alignment && !walked.has_site([](const site& from) {
    return from.as->does == role::verb::vtable || from.as->does == role::verb::link;
  });
}

}  // namespace

void head_start::begin(const block& walked, std::unique_lock<spin_mutex>& lock) {
  stage next = stage::over;
  if (forecast_.estimate(plan_->placed)) {
    lock.unlock();
    std::list<sender> made = layout_forecast::shows_meeting(walked) ? std::list<sender>() : prepare();
    lock.lock();
    idle_ = std::move(made);
    if (!idle_.empty() && forecast_.place_all(plan_->placed)) next = stage::sending;
  }
  stage expected = stage::sampling;
  stage_.compare_exchange_strong(expected, next);
}

void head_start::finished(const block& walked, bool shared) {
  if (stage_ == stage::over) return;
  const bool is_aged = stage_ == stage::sampling && walked.is_scattered && ++scattered_ > most_scattered;
  if (shared || is_aged || !is_ordinary(walked)) {
    stage_ = stage::over;
    return;
  }

  std::unique_lock lock(mutex_);
  forecast_.add(walked);
  if (stage_ == stage::sampling && forecast_.has_sample() && std::this_thread::get_id() == caller_) begin(walked, lock);
  if (stage_ != stage::sending) return;
  if (!forecast_.place(walked.id, plan_->placed)) {
    stage_ = stage::over;
    return;
  }

  const std::size_t payload =
      walked.section_bytes[section_of(placement::both)] + walked.section_bytes[section_of(placement::up)];
  if (idle_.empty() || payload > 4 * tuned.load_bytes || walked.strip.end > tuned.load_bytes) return;
  const bool with_holders = std::ranges::all_of(walked.sources, [&](block_id id) { return forecast_.is_placed(id); });
  sent_[walked.id] = with_holders ? sent::all : sent::payload;
  // A thread's blocks follow each other, so it keeps to one sender if it can.
  const std::thread::id self = std::this_thread::get_id();
  const auto usual = std::ranges::find(idle_, self, &sender::thread);
  std::list<sender> own;
  own.splice(own.end(), idle_, usual != idle_.end() ? usual : idle_.begin());
  lock.unlock();
  own.front().thread = self;
  if (with_holders) add_holders(walked, own.front());
  send_payload(walked, own.front());
  lock.lock();
  idle_.splice(idle_.end(), own);
}

/// Empty if there is no memory for them, or for the forecast. The true layout may still fit.
std::list<head_start::sender> head_start::prepare() {
  const std::size_t blocks = plan_->placed.bases.size() / section_count;
  try {
    sent_.resize(blocks);
    plan_->baseline.expect(blocks);
    allocate_();
    std::list<sender> lanes(std::min(most_lanes, static_cast<std::size_t>(workers_->size())));
    bus_->widen();
    bus_->stock(2 * lanes.size(), tuned.load_bytes, *workers_);
    for (sender& one : lanes) {
      one.holders = pages(tuned.load_bytes);
      one.buffer = bus_->take_buffer_for(tuned.load_bytes);
      one.other = bus_->take_buffer_for(tuned.load_bytes);
    }
    way_ = packing_for(*workers_, false);
    return lanes;
  } catch (const std::bad_alloc&) {
    return {};
  } catch (const error& failure) {
    if (failure.code() != errc::out_of_memory) throw;
    return {};
  }
}

void head_start::add_holders(const block& walked, sender& own) const {
  const auto place = [&] {
    return own.holder_bytes + ((walked.strip.begin - own.holder_bytes) % staging_buffer::alignment);
  };
  if (place() + walked.strip.size() > tuned.load_bytes * 2 / 3) send_holders(own);
  const std::size_t at = place();
  assert(at + walked.strip.size() <= tuned.load_bytes);
  plan_->baseline.make_room(walked);
  pack_holders(*plan_, walked, walked.strip, own.holders.data() + at, nullptr);
  locate_holders(*plan_, walked.id, walked.slices, walked.strip, at, false, own.extents);
  own.holder_bytes = at + walked.strip.size();
}

void head_start::send_holders(sender& own) const {
  if (own.holder_bytes == 0) return;
  std::byte* const staged = own.buffer->wait();
  copy_arrays(way_, staged,
              [&](auto& copier) { copier.copy(address_of(own.holders.data()), staged, own.holder_bytes); });
  own.buffer->send(own.extents.span());
  std::swap(own.buffer, own.other);
  own.extents.clear();
  own.holder_bytes = 0;
}

void head_start::send_payload(const block& walked, sender& own) const {
  for (const placement section : {placement::both, placement::up}) {
    const std::size_t bytes = walked.section_bytes[section_of(section)];
    for (std::size_t done = 0; done < bytes; done += tuned.load_bytes) {
      const interval window{done, std::min(bytes, done + tuned.load_bytes)};
      move_section(walked, walked.edges, section, window, own.buffer->wait(), way_);
      const extent whole{plan_->base(walked.id, section) + done, 0, static_cast<std::uint32_t>(window.size())};
      own.buffer->send({&whole, 1});
      std::swap(own.buffer, own.other);
    }
  }
}

void head_start::stop() {
  std::vector<sender*> senders;
  for (sender& one : idle_) senders.push_back(&one);
  if (stage_ == stage::sending) workers_->for_each(senders.size(), [&](std::size_t i) { send_holders(*senders[i]); });
  idle_.clear();
  if (stage_ == stage::sending) forecast_.remember(plan_->placed);
  layout& placed = plan_->placed;
  placed.bases.clear();
  placed.bytes = placed.zeroed_from = 0;
}

bool head_start::keep_forecast() {
  if (stage_ == stage::sending && forecast_.replace(plan_->placed)) return true;
  sent_.clear();
  return false;
}

std::vector<block_id> head_start::blocks_short_of(sent enough) const {
  std::vector<block_id> blocks = plan_->walked.all_blocks();
  std::erase_if(blocks, [&](block_id id) { return id < sent_.size() && sent_[id] >= enough; });
  return blocks;
}

}  // namespace ferry::detail
