#include <mutex>

#include "download/source.hpp"
#include "support/interval_union.hpp"
#include "support/mapped_memory.hpp"
#include "support/page_table.hpp"

namespace ferry::detail::downloading {
namespace {

/// The readable stretches of the process. Once a page has been asked about, an answer takes no lock.
class stretch_index {
 public:
  interval around(address place) {
    if (const interval* const known = by_page_.find(place); known != nullptr && known->contains(place)) return *known;
    const std::scoped_lock lock(mutex_);
    interval found = stretches_.around(place);
    if (found.size() == 0) found = mapped_.around(place);
    if (found.size() == 0) return found;
    stretches_.add(found);
    if (by_page_.find(place) == nullptr) by_page_.emplace(place, memory_.keep(std::span(&found, 1)).data());
    return found;
  }

 private:
  storage memory_;
  page_table<interval> by_page_{memory_};
  std::mutex mutex_;
  mapped_memory mapped_;
  interval_union stretches_;
};

class host_source final : public source {
 public:
  explicit host_source(interval known) : known_(known) {}

  window look(interval bytes) override {
    if (known_.contains(bytes.begin)) return {.allocation = known_, .ready = known_};
    std::call_once(indexed_, [this] { others_ = std::make_unique<stretch_index>(); });
    const interval around = others_->around(bytes.begin);
    return {.allocation = around, .ready = around};
  }

 private:
  interval known_;
  std::once_flag indexed_;
  std::unique_ptr<stretch_index> others_;
};

}  // namespace

std::unique_ptr<source> open_host_source(interval known) { return std::make_unique<host_source>(known); }

}  // namespace ferry::detail::downloading
