#include "relink/translation.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "describe/anatomy.hpp"
#include "describe/fault.hpp"
#include "layout/settings.hpp"
#include "shape/value_check.hpp"

namespace ferry::detail {
namespace {

const char* what_cannot_follow(const block& in, const slice& held, const edge& listed, bool is_null_there) {
  const site& from = in.site_of(listed);
  if (listed.how() == placement::skip) return from.as->stays_put ? nullptr : "a skipped member";
  if (from.as->does == role::verb::scratch) return "a scratch array";
  if (from.lists_growables()) return "a growable";
  if (from.owned) return "a container";
  if (listed.how() == placement::null && is_null_there && listed.target() != 0)
    return "a pointer with count 0 that is not null on the host";
  return in.kind_of(held).pulled ? nullptr : "const members";
}

/// Whether the word at `offset` in an object is a pointer whatever its neighbours hold, as one in a union is not.
bool is_always_pointer(const element_type& type, std::size_t offset) {
  return std::ranges::any_of(parts_of(type), [&](const part& member) {
    const std::size_t inside = offset - member.offset;
    if (!member.is_always_there() || inside >= member.count * member.type->size) return false;
    return member.is == part::nature::pointer || is_always_pointer(*member.type, inside % member.type->size);
  });
}

}  // namespace

translation::translation(const relink_job& job, channel& bus, team& workers)
    : job_(&job),
      before_(&job.before),
      to_device_(&job.to_device),
      to_host_(job.to_device.reversed(workers)),
      blocks_(job.before.walked.all_blocks()),
      original_(job.before, device_copy::stretches_of(job.before, blocks_, workers)),
      translated_(job.before, original_.stretches()),
      previous_(job.before, original_.stretches()),
      nowhere_(pages::page_bytes) {
  std::memset(nowhere_.data(), 0, nowhere_.size());
  original_.fetch(blocks_, bus, workers);
  previous_.read_host(blocks_, workers);
  collect_fixed_arrays(workers);

  const std::span<const block> blocks = before_->walked.decoded();
  moved_ = std::vector<std::atomic<bool>>(to_device_->number_limit());
  std::vector<std::uint8_t> has_stuck(blocks.size());
  if (before_->placed.overlapping) {
    // Slices overlap, so one block's words would overwrite another's slots.
    for (block_id id = 0; id != blocks.size(); ++id) translate_words(id);
    for (block_id id = 0; id != blocks.size(); ++id) has_stuck[id] = translate_slots(id) ? 1 : 0;
  } else {
    workers.for_each(blocks.size(), [&](std::size_t id) {
      translate_words(static_cast<block_id>(id));
      has_stuck[id] = translate_slots(static_cast<block_id>(id)) ? 1 : 0;
    });
  }
  workers.for_each(blocks.size(), [&](std::size_t id) {
    if (has_stuck[id] != 0) require_stuck_unmoved(static_cast<block_id>(id));
  });
  std::ranges::sort(strays_, {}, &stray::slot);
}

const translation::stray* translation::stray_in(interval host) const {
  const auto next = std::ranges::lower_bound(strays_, host.begin, {}, &stray::slot);
  return next != strays_.end() && next->slot < host.end ? &*next : nullptr;
}

void translation::check_values(root& roots, team& workers) const {
  value_check values(*before_);
  workers.for_each(blocks_.size(), [&](std::size_t id) {
    const block& in = before_->walked.decoded()[id];
    if (!values.concerns(in)) return;
    for (const slice& held : in.slices) {
      if (held.bytes == 0) continue;
      value_check::compare_keys(in, held, translated_.at(before_->device_of(held)));
      values.compare_unseen(in, held, held.host_bytes(), translated_.at(before_->device_of(held)));
    }
  });
  values.settle(roots, workers);
}

std::atomic<bool>& translation::moved_flag(const slice& held) {
  return moved_[to_device_->number_of(region_of(held.host))];
}

void translation::require_stuck_unmoved(block_id id) {
  const block& in = before_->walked.decoded()[id];
  const slice* last = nullptr;
  bool moved = false;
  for_each_setting(*before_, in, [&](const slice& held, const edge& listed, const setting& set) {
    if (std::exchange(last, &held) != &held) moved = moved_flag(held);
    const char* const stuck = moved ? what_cannot_follow(in, held, listed, set.device == 0) : nullptr;
    if (stuck == nullptr) return;
    throw fault{
        errc::shape_changed, in.element_of(listed), in.site_of(listed).where,
        std::string("a kernel moved pointers in an array whose elements hold ") + stuck + ", which cannot follow them",
        "Use ferry::download, which makes a new host structure; or sort indices rather than the elements"};
  });
}

void translation::collect_fixed_arrays(team& workers) {
  std::mutex mutex;
  workers.for_each(before_->walked.blocks.size(), [&](std::size_t id) {
    const block& in = before_->walked.decoded()[id];
    block_addresses addresses(*before_, in);
    std::vector<address> left;
    std::vector<interval> scratch;
    for (const edge& listed : in.edges) {
      if (listed.how() == placement::as_is) left.push_back(listed.target());
      if (listed.how() != placement::scratch) continue;
      const address device = addresses.next(listed);
      scratch.push_back({device, device + in.bytes_of(listed)});
    }
    const std::scoped_lock lock(mutex);
    left_.insert(left_.end(), left.begin(), left.end());
    scratch_.insert(scratch_.end(), scratch.begin(), scratch.end());
  });
  std::ranges::sort(left_);
  std::ranges::sort(scratch_, {}, [](interval one) { return std::pair(one.begin, one.end); });
}

void translation::translate_words(block_id id) {
  const interval mirror = to_host_.hull();
  for (const slice& held : before_->walked.decoded()[id].slices) {
    if (held.bytes == 0) continue;
    const address first = before_->device_of(held);
    std::memcpy(translated_.at(first), original_.at(first), held.bytes);
    for (address word = align_up(first, sizeof(address)); word + sizeof(address) <= first + held.bytes;
         word += sizeof(address)) {
      const address value = load_word(original_.at(word));
      if (value - mirror.begin > mirror.size()) continue;
      if (const address host = host_of(value); host != 0) store_word(translated_.at(word), host);
    }
  }
}

bool translation::translate_slots(block_id id) {
  const block& in = before_->walked.decoded()[id];
  const slice* flagged = nullptr;
  bool has_stuck = false;
  for_each_setting(*before_, in, [&](const slice& held, const edge& listed, const setting& set) {
    const address device = before_->device_of(held) + (set.offset - held.strip);
    if (set.is == setting::nature::growable && load_word(original_.at(device)) != set.device) {
      throw fault{errc::shape_changed, held.host_of(set.offset), in.site_of(listed).where,
                  "a kernel has moved a growable, which cannot be relinked",
                  "Use ferry::download, which makes a new host structure"};
    }
    const address expected =
        set.is == setting::nature::kept ? load_word(bytes_at(held.host_of(set.offset))) : set.device;
    if (!set.is_pointer() || load_word(original_.at(device)) == expected) {
      std::memcpy(translated_.at(device), bytes_at(held.host_of(set.offset)), set.bytes);
    } else {
      store_word(translated_.at(device), moved_pointer(in, held, listed, set, device));
      if (std::exchange(flagged, &held) != &held) moved_flag(held).store(true, std::memory_order_relaxed);
    }
    has_stuck = has_stuck || what_cannot_follow(in, held, listed, set.device == 0) != nullptr;
  });
  return has_stuck;
}

address translation::moved_pointer(const block& in, const slice& held, const edge& listed, const setting& set,
                                   address device) {
  constexpr address smallest_address = 4096;
  const site& from = in.site_of(listed);
  if (listed.how() == placement::vtable) {
    throw fault{errc::shape_changed, held.host_of(set.offset), from.where,
                "a kernel has changed the dynamic type of an object",
                "Use ferry::download, which makes a new host structure"};
  }
  const address value = load_word(original_.at(device));
  if (value < smallest_address || from.as->does == role::verb::on_device) return value;
  address host = 0;
  if (set.offset != listed.slot) {
    // The end of a range belongs with its start.
    const address first = load_word(original_.at(device + listed.slot - set.offset));
    const auto around = to_host_.find(first);
    if (value == first) return load_word(translated_.at(device + listed.slot - set.offset));
    if (around && value - around->from.begin <= around->from.size()) host = around->translate(value);
  }
  if (host == 0) host = host_of(value);
  if (host == 0 && from.as->does == role::verb::link && job_->outside_to_host) host = job_->outside_to_host(value);
  if (host != 0) return host;
  if (was_left(value)) return value;
  const std::scoped_lock lock(mutex_);
  strays_.push_back({held.host_of(set.offset), from.where});
  const element_type& type = *in.kind_of(held).type;
  return is_always_pointer(type, (set.offset - held.strip) % type.size) ? address_of(nowhere_.data()) : value;
}

address translation::in_same_array(address device, address previous) const {
  const auto same = to_device_->find(previous);
  return same && device - same->to <= same->from.size() ? same->from.begin + (device - same->to) : 0;
}

address translation::host_of(address device) const {
  const auto found = to_host_.find(device);
  return found ? found->translate(device) : 0;
}

bool translation::is_uploaded(interval host) const {
  const auto found = to_device_->find(host.begin);
  return found && host.end <= found->from.end;
}

bool translation::is_among_holders(interval host) const {
  return is_uploaded(host) && original_.holds({device_of(host.begin), device_of(host.begin) + host.size()});
}

std::size_t translation::scratch_bytes(address device) const {
  const auto after = std::ranges::upper_bound(scratch_, device, {}, &interval::begin);
  return after != scratch_.begin() && (after - 1)->begin == device ? (after - 1)->size() : 0;
}

}  // namespace ferry::detail
