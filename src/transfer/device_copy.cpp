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

/// Joins it to the last if at most `gap` bytes part them.
void add_near(std::vector<interval>& all, interval more, std::size_t gap) {
  if (all.empty() || more.begin > all.back().end + gap || all.back().begin > more.end + gap) {
    all.push_back(more);
  } else {
    all.back() = {std::min(all.back().begin, more.begin), std::max(all.back().end, more.end)};
  }
}

std::vector<interval> joined(std::vector<interval> all, std::size_t gap) {
  std::ranges::sort(all, {}, &interval::begin);
  std::vector<interval> fewer;
  for (const interval one : all) add_near(fewer, one, gap);
  return fewer;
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

device_copy::device_copy(const plan& whole, std::vector<interval> device) : plan_(&whole), device_(std::move(device)) {
  if (device_.empty()) device_.push_back({});
  std::size_t alignment = array_alignment;
  for (const block_summary& in : whole.walked.blocks) {
    for (const site& from : in.sites) alignment = std::max(alignment, from.alignment);
  }
  std::size_t bytes = 0;
  for (const interval one : device_) {
    const std::size_t offset = bytes + ((one.begin - bytes) % alignment);
    shifts_.push_back(offset - one.begin);
    bytes = offset + one.size() + 1;
  }
  const address first = address_of(memory_.take<std::byte>(bytes, alignment).data());
  for (address& shift : shifts_) shift += first;
}

std::vector<interval> device_copy::stretches_of(const plan& whole, std::span<const block_id> blocks, team& workers) {
  const std::size_t gap = whole.placed.is_spread ? array_alignment - 1 : address_mask;
  std::vector<std::vector<interval>> by_block(blocks.size());
  workers.for_each_with<block_reader>(blocks.size(), [&](std::size_t i, block_reader& reader) {
    std::vector<interval>& own = by_block[i];
    for_each_placed(whole, blocks[i], reader.slices(whole.walked, blocks[i]), whole.walked.blocks[blocks[i]].strip,
                    [&](const slice& held, address device) { add_near(own, {device, device + held.bytes}, gap); });
  });
  std::vector<interval> all;
  for (const std::vector<interval>& some : by_block) all.insert(all.end(), some.begin(), some.end());
  return joined(std::move(all), gap);
}

std::vector<interval> device_copy::stretches_of(const plan& whole) {
  if (!whole.placed.is_spread) return {{whole.origin, whole.origin + whole.placed.bytes}};
  std::vector<interval> all;
  for (const tile& in : whole.placed.map->tiles()) {
    for (const segment& one : in.segments()) add_near(all, {in.to(one), in.to(one) + one.size()}, array_alignment - 1);
  }
  return joined(std::move(all), array_alignment - 1);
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
