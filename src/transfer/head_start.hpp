#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "layout/forecast.hpp"
#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/spin_mutex.hpp"
#include "transfer/copier.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {

/// Sends the blocks of a large upload as the walk finishes them, while they are in cache and the link would be idle.
///
/// That takes an allocation before its size is known, and a layout before it is known to be right. So it forecasts both
/// from the first blocks. If either proves wrong, what was sent is thrown away.
class head_start final : public block_listener {
 public:
  /// `allocate()` must give `whole` an allocation for its layout, zeroed as that says. It is called at most once, on
  /// the thread that made this.
  head_start(plan& whole, channel& bus, team& workers, std::function<void()> allocate)
      : plan_(&whole), bus_(&bus), workers_(&workers), allocate_(std::move(allocate)), forecast_(workers.size()) {}

  void finished(const block& walked, bool shared) override;

  /// After the walk. It leaves the plan's layout empty, to be made in earnest.
  void stop();

  /// After that. If the forecast can stand in for the true layout, this puts it in its place and says so.
  bool keep_forecast();

  /// After that: the blocks that are still to be sent.
  [[nodiscard]] std::vector<block_id> unsent_holders() const { return blocks_short_of(sent::all); }
  [[nodiscard]] std::vector<block_id> unsent_payload() const { return blocks_short_of(sent::payload); }

 private:
  enum class stage : std::uint8_t { sampling, sending, over };
  enum class sent : std::uint8_t { nothing, payload, all };

  /// Each copy leaves the link idle for a moment, so the holders of several blocks are gathered for one.
  struct sender {
    std::unique_ptr<staging_buffer> buffer;
    std::unique_ptr<staging_buffer> other;
    pages holders;
    std::size_t holder_bytes = 0;
    extent_list extents;  ///< The holders'.
    std::thread::id thread;
  };

  void begin(const block& walked, std::unique_lock<spin_mutex>& lock);
  std::list<sender> prepare();
  void add_holders(const block& walked, sender& own) const;
  void send_holders(sender& own) const;
  void send_payload(const block& walked, sender& own) const;
  [[nodiscard]] std::vector<block_id> blocks_short_of(sent enough) const;

  plan* plan_;
  channel* bus_;
  team* workers_;
  std::function<void()> allocate_;
  std::thread::id caller_ = std::this_thread::get_id();

  std::atomic<stage> stage_ = stage::sampling;
  std::atomic<int> scattered_ = 0;
  spin_mutex mutex_;
  layout_forecast forecast_;
  packing way_ = packing::pack;
  std::vector<sent> sent_;  ///< By block.
  std::list<sender> idle_;
};

}  // namespace ferry::detail
