#include "transfer/device_copy.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "support/prefetch.hpp"
#include "transfer/holders.hpp"
#include "transfer/shipment.hpp"

namespace ferry::detail {
namespace {

/// Calls `use(slice, its device address)` for each slice of a block that has bytes.
template <class Use>
void for_each_slice(const plan& whole, block_id id, const Use& use) {
  const block_addresses addresses(whole, id);
  const std::span<const slice> slices = whole.walked.blocks[id].slices;
  for (std::size_t i = 0; i != slices.size(); ++i) {
    if (i + prefetch_distance < slices.size()) prefetch_line(slices[i + prefetch_distance].host);
    if (slices[i].bytes != 0) use(slices[i], addresses.of(slices[i]));
  }
}

class slice_cargo final : public cargo {
 public:
  slice_cargo(const plan& whole, const device_copy& copy) : plan_(&whole), copy_(&copy) {}
  slice_cargo(const slice_cargo&) = delete;
  slice_cargo& operator=(const slice_cargo&) = delete;
  ~slice_cargo() = default;

  void locate(const parcel& part, std::size_t staged, extent_list& extents) const override {
    locate_holders(*plan_, static_cast<block_id>(part.index), part.bytes, staged, true, extents);
  }

  void handle(const parcel& part, std::byte* staged, std::byte* /*scratch*/) override {
    const block_addresses addresses(*plan_, static_cast<block_id>(part.index));
    for (const slice& held : slices_in(plan_->walked.blocks[part.index], part.bytes)) {
      const interval image = clip(held.image_bytes(), part.bytes);
      if (image.size() == 0) continue;
      std::memcpy(copy_->at(addresses.of(held) + (image.begin - held.image)), staged + (image.begin - part.bytes.begin),
                  image.size());
    }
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
  workers.for_each(blocks.size(), [&](std::size_t i) {
    const block_addresses addresses(whole, blocks[i]);
    interval hull = nothing;
    for (const slice& held : whole.walked.blocks[blocks[i]].slices) {
      if (held.bytes != 0) widen(hull, {addresses.of(held), addresses.of(held) + held.bytes});
    }
    hulls[i] = hull;
  });
  interval all = nothing;
  for (const interval hull : hulls) widen(all, hull);
  return all.end == 0 ? interval{0, 0} : all;
}

void device_copy::fetch(std::span<const block_id> blocks, channel& link, team& workers) {
  std::vector<parcel> parcels;
  for (const block_id id : blocks) {
    const block& in = plan_->walked.blocks[id];
    if (in.image.size() != 0) parcels.push_back({in.image, id, in.slices.size()});
  }
  order_by_address(*plan_, parcels);
  slice_cargo contents(*plan_, *this);
  detail::fetch(link, workers, parcels, contents);
}

void device_copy::read_host(std::span<const block_id> blocks, team& workers) {
  workers.for_each(blocks.size(), [&](std::size_t i) {
    for_each_slice(*plan_, blocks[i], [&](const slice& held, address device) {
      std::memcpy(at(device), bytes_at(held.host), held.bytes);
    });
  });
}

void device_copy::write_host(std::span<const block_id> blocks, team& workers) const {
  workers.for_each(blocks.size(), [&](std::size_t i) {
    const block& in = plan_->walked.blocks[blocks[i]];
    std::span<const hole> holes = in.holes;
    for_each_slice(*plan_, blocks[i], [&](const slice& held, address device) {
      if (!in.kind_of(held).pulled) return;
      for_each_writable(in, held, holes, [&](interval image) {
        const std::size_t offset = image.begin - held.image;
        std::memcpy(bytes_at(held.host + offset), at(device + offset), image.size());
      });
    });
  });
}

}  // namespace ferry::detail
