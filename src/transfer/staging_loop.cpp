#include "transfer/staging_loop.hpp"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <functional>
#include <memory>
#include <utility>

#include <ferry/error.hpp>

#include "support/trace.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {
namespace {

constexpr std::size_t alignment = staging_buffer::alignment;

struct staged_part {
  request part;
  std::size_t staged;
};

/// Requests, cut and grouped into loads of one buffer each.
class load_list {
 public:
  load_list(std::span<const request> requests, std::size_t total, std::size_t threads, const staging_hints& hints)
      : scattered_(hints.scattered),
        threads_(threads),
        left_(total),
        shortest_(shortest_load(total, threads, hints.effort)),
        usual_(std::clamp(total / (threads * 4), shortest_, tuned.load_bytes)) {
    parts_.reserve(requests.size());
    for (const request& whole : requests) add(whole);
    close();
  }

  [[nodiscard]] std::size_t size() const { return ends_.size(); }

  [[nodiscard]] std::size_t most_bytes() const { return most_bytes_; }
  [[nodiscard]] std::size_t most_extents() const { return most_extents_; }

  [[nodiscard]] std::span<const staged_part> operator[](std::size_t load) const {
    const std::size_t first = load == 0 ? 0 : ends_[load - 1];
    return std::span(parts_).subspan(first, ends_[load] - first);
  }

 private:
  /// Where the work on the bytes outweighs them, shorter loads give every thread some.
  static std::size_t shortest_load(std::size_t total, std::size_t threads, std::size_t effort) {
    const std::size_t usual = tuned.load_bytes / 6;
    return effort > total && threads > 1 ? std::clamp(total / threads, usual / 4, usual) : usual;
  }

  /// The first loads are short, so that the link starts early; and the last, so that it ends soon after the threads.
  [[nodiscard]] std::size_t limit() const {
    const std::size_t rising = shortest_ + (usual_ * ends_.size() / (2 * threads_));
    return align_up(std::clamp(std::min(rising, (left_ + used_) / (2 * threads_)), shortest_, usual_), alignment);
  }

  void add(request rest) {
    if (scattered_ && extents_ + rest.most_extents > staging_buffer::most_extents) close();
    while (true) {
      const std::size_t most = limit();
      const std::size_t staged = used_ + ((rest.bytes.begin - used_) % alignment);
      request part = rest;
      if (staged + rest.bytes.size() > most) {
        // Each copy leaves the link idle for 3 microseconds, so loads are filled, though cutting a request means that
        // two threads read its edges.
        if (used_ != 0 && (!rest.divisible || staged + (most / 16) >= most)) {
          close();
          continue;
        }
        if (rest.divisible) part.bytes.end = part.bytes.begin + (most - staged);
      }
      parts_.push_back({part, staged});
      used_ = staged + part.bytes.size();
      assert(used_ <= staging_buffer::capacity);
      extents_ += part.most_extents;
      left_ -= part.bytes.size();
      rest.bytes.begin = part.bytes.end;
      if (rest.bytes.size() == 0) return;
    }
  }

  void close() {
    if (parts_.size() != (ends_.empty() ? 0 : ends_.back())) ends_.push_back(parts_.size());
    // A smaller buffer has room for fewer extents.
    const std::size_t for_extents = scattered_ ? std::min(extents_, staging_buffer::most_extents) *
                                                     (staging_buffer::capacity / staging_buffer::most_extents)
                                               : 0;
    most_bytes_ = std::max({most_bytes_, std::exchange(used_, 0), for_extents});
    most_extents_ = std::max(most_extents_, std::exchange(extents_, 0));
  }

  bool scattered_;
  std::size_t threads_;
  std::size_t left_;
  std::size_t shortest_;
  std::size_t usual_;
  std::size_t used_ = 0;
  std::size_t extents_ = 0;
  std::size_t most_bytes_ = 0;
  std::size_t most_extents_ = 0;
  std::vector<staged_part> parts_;
  std::vector<std::size_t> ends_;
};

/// What one thread works with.
struct lane {
  std::unique_ptr<staging_buffer> buffer;
  std::unique_ptr<staging_buffer> other;  ///< Null if there are too few loads to need it.
  extent_list extents;
  workbench bench;
};

class staging_loop {
 public:
  staging_loop(channel& bus, team& workers, std::span<const request> requests, stager& contents, staging_hints hints)
      : bus_(&bus),
        workers_(&workers),
        contents_(&contents),
        hints_(hints),
        bytes_(total_bytes(requests)),
        threads_(std::clamp<std::size_t>((bytes_ + hints.effort) / tuned.thread_bytes, 1,
                                         std::min(most_lanes, static_cast<std::size_t>(workers.size())))),
        loads_(requests, bytes_, threads_, hints) {
    threads_ = std::min(threads_, loads_.size());
  }

  /// Runs `work(lane&)` on each thread.
  template <class Work>
  void run(const Work& work) {
    const bool is_wide = threads_ > 1 || loads_.size() > 2;
    if (is_wide) bus_->widen();
    if (threads_ > 1) bus_->stock(loads_.size() > threads_ ? 2 * threads_ : threads_, loads_.most_bytes(), *workers_);
    lane first;
    if (threads_ != 0) equip(first);
    if (hints_.before_first != nullptr) {
      (*hints_.before_first)();
      if (is_wide) bus_->widen();
    }
    if (threads_ == 0) return;
    std::atomic<bool> first_taken = false;
    const auto take_part = [&] {
      try {
        if (!first_taken.exchange(true)) {
          work(first);
        } else if (lane own; next_ < loads_.size() && try_to_equip(own)) {
          work(own);
        }
      } catch (...) {
        next_ = loads_.size();
        throw;
      }
    };
    workers_->together(threads_, std::cref(take_part));
  }

  /// Empty when all are taken.
  std::span<const staged_part> take_load() {
    const std::size_t load = next_++;
    return load < loads_.size() ? loads_[load] : std::span<const staged_part>();
  }

  std::span<const extent> locate(std::span<const staged_part> load, lane& own) const {
    own.extents.clear();
    for (const auto& [part, staged] : load) contents_->locate(part, staged, own.extents, own.bench);
    return own.extents.span();
  }

  void handle(std::span<const staged_part> load, lane& own) const {
    std::byte* const bytes = own.buffer->wait();
    const trace phase("stage");
    for (const auto& [part, staged] : load) contents_->handle(part, bytes + staged, own.bench);
  }

  /// Both of those, so that each block is decoded once.
  std::span<const extent> fill(std::span<const staged_part> load, lane& own) const {
    std::byte* const bytes = own.buffer->wait();
    const trace phase("stage");
    own.extents.clear();
    for (const auto& [part, staged] : load) {
      contents_->handle(part, bytes + staged, own.bench);
      contents_->locate(part, staged, own.extents, own.bench);
    }
    return own.extents.span();
  }

 private:
  static std::size_t total_bytes(std::span<const request> requests) {
    std::size_t total = 0;
    for (const request& whole : requests) total += whole.bytes.size();
    return total;
  }

  void equip(lane& own) const {
    own.extents.reserve(loads_.most_extents());
    if (hints_.scratch) own.bench.scratch = pages(staging_buffer::capacity);
    if (hints_.reads != nullptr) own.bench.reader.reserve(*hints_.reads);
    own.buffer = bus_->take_buffer_for(loads_.most_bytes());
    if (loads_.size() > threads_) own.other = bus_->take_buffer_for(loads_.most_bytes());
  }

  /// Others may be writing the user's data by now. Rather than fail, a thread that gets no memory leaves the work to
  /// them.
  bool try_to_equip(lane& own) const {
    try {
      equip(own);
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    } catch (const error& failure) {
      if (failure.code() != errc::out_of_memory) throw;
      return false;
    }
  }

  channel* bus_;
  team* workers_;
  stager* contents_;
  staging_hints hints_;
  std::size_t bytes_;
  std::size_t threads_;
  load_list loads_;
  std::atomic<std::size_t> next_ = 0;
};

}  // namespace

void send(channel& bus, team& workers, std::span<const request> requests, stager& contents, staging_hints hints) {
  staging_loop job(bus, workers, requests, contents, hints);
  job.run([&](lane& own) {
    for (auto load = job.take_load(); !load.empty(); load = job.take_load()) {
      own.buffer->send(job.fill(load, own));
      if (own.other) std::swap(own.buffer, own.other);
    }
  });
}

void fetch(channel& bus, team& workers, std::span<const request> requests, stager& contents, staging_hints hints) {
  staging_loop job(bus, workers, requests, contents, hints);
  job.run([&](lane& own) {
    const auto start = [&](staging_buffer& buffer) {
      const auto load = job.take_load();
      buffer.fetch(job.locate(load, own));
      return load;
    };
    for (auto load = start(*own.buffer); !load.empty();) {
      if (own.other) {
        const auto following = start(*own.other);
        job.handle(std::exchange(load, following), own);
        std::swap(own.buffer, own.other);
      } else {
        job.handle(load, own);
        load = start(*own.buffer);
      }
    }
  });
}

}  // namespace ferry::detail
