#include "transfer/device_copy.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <vector>

#include "support/prefetch.hpp"
#include "transfer/holders.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {
namespace {

/// Calls `use(slice, its device address)` for each slice of a block that has bytes.
template <class Use>
void for_each_slice(const plan& whole, const block_summary& in, block_reader& reader, const Use& use) {
  const std::span<const slice> slices = reader.slices(whole.walked, in.id);
  for_each_placed(whole, in.id, slices, in.strip, [&](const slice& held, address device) {
    prefetch_line(std::min(&held + prefetch_distance, &slices.back())->host);
    use(held, device);
  });
}

class slice_stager final : public stager {
 public:
  slice_stager(const plan& whole, const device_copy& copy) : plan_(&whole), copy_(&copy) {}
  slice_stager(const slice_stager&) = delete;
  slice_stager& operator=(const slice_stager&) = delete;
  ~slice_stager() = default;

  void locate(const request& part, std::size_t staged, extent_list& extents, workbench& own) const override {
    const auto id = static_cast<block_id>(part.index);
    locate_holders(*plan_, id, own.reader.slices(plan_->walked, id), part.bytes, staged, true, extents);
  }

  void handle(const request& part, std::byte* staged, workbench& own) override {
    const auto id = static_cast<block_id>(part.index);
    for_each_placed(*plan_, id, own.reader.slices(plan_->walked, id), part.bytes,
                    [&](const slice& held, address device) {
                      const interval strip = clip(held.strip_bytes(), part.bytes);
                      std::memcpy(copy_->at(device + (strip.begin - held.strip)),
                                  staged + (strip.begin - part.bytes.begin), strip.size());
                    });
  }

 private:
  const plan* plan_;
  const device_copy* copy_;
};

}  // namespace

device_copy::device_copy(const plan& whole, interval device) : plan_(&whole), device_(device) {
  const std::size_t lead = device.begin % whole.placed.alignment;
  first_ = memory_.take<std::byte>(lead + device.size() + 1, whole.placed.alignment).data() + lead;
}

interval device_copy::hull_of(const plan& whole, std::span<const block_id> blocks, team& workers) {
  constexpr interval nothing{UINTPTR_MAX, 0};
  const auto widen = [](interval& hull, interval more) {
    hull = {std::min(hull.begin, more.begin), std::max(hull.end, more.end)};
  };
  std::vector<interval> hulls(blocks.size());
  workers.for_each_with<block_reader>(blocks.size(), [&](std::size_t i, block_reader& reader) {
    interval hull = nothing;
    for_each_placed(whole, blocks[i], reader.slices(whole.walked, blocks[i]), whole.walked.blocks[blocks[i]].strip,
                    [&](const slice& held, address device) { widen(hull, {device, device + held.bytes}); });
    hulls[i] = hull;
  });
  interval all = nothing;
  for (const interval hull : hulls) widen(all, hull);
  return all.end == 0 ? interval{0, 0} : all;
}

void device_copy::fetch(std::span<const block_id> blocks, channel& bus, team& workers) {
  std::vector<request> requests;
  for (const block_id id : blocks) {
    const block_summary& in = plan_->walked.blocks[id];
    if (in.strip.size() != 0) requests.push_back(holders_request(in));
  }
  order_by_address(*plan_, requests);
  slice_stager contents(*plan_, *this);
  detail::fetch(bus, workers, requests, contents, hints_for(*plan_));
}

void device_copy::read_host(std::span<const block_id> blocks, team& workers) {
  workers.for_each_with<block_reader>(blocks.size(), [&](std::size_t i, block_reader& reader) {
    for_each_slice(*plan_, plan_->walked.blocks[blocks[i]], reader, [&](const slice& held, address device) {
      std::memcpy(at(device), bytes_at(held.host), held.bytes);
    });
  });
}

void device_copy::write_host(std::span<const block_id> blocks, team& workers) const {
  assert(plan_->walked.is_decoded());
  workers.for_each_with<block_reader>(blocks.size(), [&](std::size_t i, block_reader& reader) {
    const block_summary& in = plan_->walked.blocks[blocks[i]];
    std::span<const hole> holes = in.holes;
    for_each_slice(*plan_, in, reader, [&](const slice& held, address device) {
      if (!in.kind_of(held).pulled) return;
      for_each_writable(in, held, holes, [&](interval strip) {
        const std::size_t offset = strip.begin - held.strip;
        std::memcpy(bytes_at(held.host + offset), at(device + offset), strip.size());
      });
    });
  });
}

}  // namespace ferry::detail
