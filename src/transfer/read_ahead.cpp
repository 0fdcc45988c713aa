#include "transfer/read_ahead.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "record/place.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {

class read_ahead::buffer final : public staging_buffer {
 public:
  buffer(read_ahead& owner, std::unique_ptr<staging_buffer> real) : owner_(&owner), real_(std::move(real)) {}

  std::byte* wait() override { return real_->wait(); }
  void send(std::span<const extent> extents) override { real_->send(extents); }

  void fetch(std::span<const extent> extents) override {
    if (!std::ranges::all_of(extents, [&](const extent& one) { return owner_->find(one) != nullptr; })) {
      real_->fetch(extents);
      return;
    }
    std::byte* const staged = real_->wait();
    for (const extent& one : extents) std::memcpy(staged + one.staged, owner_->find(one), one.bytes);
  }

 private:
  read_ahead* owner_;
  std::unique_ptr<staging_buffer> real_;
};

void read_ahead::start(std::vector<interval> device) {
  if (device.empty() || device.size() > most_stretches) return;
  join_meeting(device);
  std::vector<extent> extents;
  extents.reserve(device.size());
  std::size_t bytes = 0;
  for (const interval one : device) {
    const std::size_t staged = bytes + ((one.begin - bytes) % array_alignment);
    bytes = staged + one.size();
    if (bytes > most_bytes) return;
    extents.push_back({one.begin, static_cast<std::uint32_t>(staged), static_cast<std::uint32_t>(one.size())});
  }
  buffer_ = real_->take_buffer_for(most_bytes);
  buffer_->fetch(extents);
  ahead_ = std::move(extents);
}

/// Other threads do not share it.
void read_ahead::widen() {
  ahead_.clear();
  real_->widen();
}

std::unique_ptr<staging_buffer> read_ahead::take_buffer_for(std::size_t bytes) {
  if (ahead_.empty()) return real_->take_buffer_for(bytes);
  return std::make_unique<buffer>(*this, real_->take_buffer_for(bytes));
}

const std::byte* read_ahead::find(const extent& wanted) {
  const auto later = std::ranges::upper_bound(ahead_, wanted.device, {}, &extent::device);
  if (later == ahead_.begin() || wanted.rows != 1 || wanted.device + wanted.bytes > later[-1].device + later[-1].bytes)
    return nullptr;
  if (arrived_ == nullptr) arrived_ = buffer_->wait();
  return arrived_ + later[-1].staged + (wanted.device - later[-1].device);
}

}  // namespace ferry::detail
