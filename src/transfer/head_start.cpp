#include "transfer/head_start.hpp"

#include <algorithm>
#include <mutex>
#include <new>

#include <ferry/error.hpp>

#include "transfer/holders.hpp"
#include "transfer/payload.hpp"
#include "transfer/transfer.hpp"

namespace ferry::detail {

void head_start::finished(const block& walked, bool shared) {
  if (stage_ == stage::over) return;
  // The device's vtables are found after the walk.
  const bool is_unusual = walked.alignment > long_array_alignment || walked.has_site([](const site& from) {
    return from.as->does == role::verb::vtable || from.as->does == role::verb::link;
  });
  // Block 0 alone may be all there is.
  const bool is_sampled = walked.id != 0 && forecast_.is_in_sample(walked.id);
  if (shared || is_unusual || (is_sampled && walked.is_scattered && layout_forecast::shows_meeting(walked))) {
    stage_ = stage::over;
    return;
  }

  std::unique_lock lock(mutex_);
  forecast_.add(walked);
  if (stage_ == stage::sampling && forecast_.has_sample() && std::this_thread::get_id() == caller_) {
    if (!forecast_.estimate(plan_->placed)) {
      stage_ = stage::over;
      return;
    }
    lock.unlock();
    std::list<lane> lanes = prepare();
    lock.lock();
    idle_ = std::move(lanes);
    stage expected = stage::sampling;
    stage_.compare_exchange_strong(expected,
                                   !idle_.empty() && forecast_.place_all(plan_->placed) ? stage::sending : stage::over);
  }
  if (stage_ != stage::sending) return;
  if (!forecast_.place(walked.id, plan_->placed)) {
    stage_ = stage::over;
    return;
  }

  const std::size_t payload =
      walked.section_bytes[section_of(placement::both)] + walked.section_bytes[section_of(placement::up)];
  if (idle_.empty() || payload > 4 * tuned.load_bytes || walked.image.end > tuned.load_bytes) return;
  const bool with_holders = std::ranges::all_of(walked.sources, [&](block_id id) { return forecast_.is_placed(id); });
  sent_[walked.id] = with_holders ? sent::all : sent::payload;
  std::list<lane> own;
  own.splice(own.end(), idle_, idle_.begin());
  lock.unlock();
  send(walked, with_holders, own.front());
  lock.lock();
  idle_.splice(idle_.begin(), own);
}

/// Empty if there is no memory for them, or for the forecast. The true layout may still fit.
std::list<lane> head_start::prepare() {
  const std::size_t blocks = plan_->placed.bases.size() / section_count;
  try {
    sent_.resize(blocks);
    plan_->baseline.expect(blocks);
    allocate_();
    std::list<lane> lanes(std::min(most_lanes, static_cast<std::size_t>(workers_->size())));
    link_->widen();
    link_->stock(2 * lanes.size(), tuned.load_bytes, *workers_);
    for (lane& one : lanes) {
      one.buffer = link_->take_buffer_for(tuned.load_bytes);
      one.other = link_->take_buffer_for(tuned.load_bytes);
    }
    way_ = packing_for(*workers_, forecast_.is_scattered());
    return lanes;
  } catch (const std::bad_alloc&) {
    return {};
  } catch (const error& failure) {
    if (failure.code() != errc::out_of_memory) throw;
    return {};
  }
}

void head_start::send(const block& walked, bool with_holders, lane& own) const {
  std::byte* bytes = own.buffer->wait();
  std::size_t used = 0;
  own.extents.clear();
  const auto dispatch = [&] {
    own.buffer->send(own.extents.span());
    std::swap(own.buffer, own.other);
  };

  if (with_holders) {
    if (way_ == packing::stream && own.bench.scratch.data() == nullptr)
      own.bench.scratch = pages(staging_buffer::capacity);
    plan_->baseline.make_room(walked);
    pack_holders(*plan_, walked, walked.image, bytes + walked.image.begin, own.bench.scratch.data());
    locate_holders(*plan_, walked.id, walked.slices, walked.image, walked.image.begin, false, own.extents);
    used = align_up(walked.image.end, staging_buffer::alignment);
  }
  for (const placement section : {placement::both, placement::up}) {
    for (interval rest{0, walked.section_bytes[section_of(section)]}; rest.size() != 0;) {
      if (used >= tuned.load_bytes) {
        dispatch();
        bytes = own.buffer->wait();
        used = 0;
        own.extents.clear();
      }
      const interval window{rest.begin, std::min(rest.end, rest.begin + (tuned.load_bytes - used))};
      move_section(walked, walked.edges, section, window, bytes + used, way_);
      own.extents.add(plan_->base(walked.id, section) + window.begin, used, window.size());
      used = align_up(used + window.size(), staging_buffer::alignment);
      rest.begin = window.end;
    }
  }
  dispatch();
}

void head_start::stop() {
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
