#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <ferry/detail/root.hpp>

#include "layout/address_map.hpp"
#include "layout/settings.hpp"
#include "relink/relink.hpp"
#include "support/pages.hpp"
#include "transfer/device_copy.hpp"

namespace ferry::detail {

/// The holders as kernels left them, and beside that a copy with host addresses, for descriptions to run on.
///
/// Until they have run, nobody knows which words are pointers: a sort may have moved the tags of unions. So every word
/// that looks like an address in the mirror is translated, and only those that turn out to be pointers are used.
class translation {
 public:
  struct stray {
    address slot;
    location where;
  };

  /// Throws a `shape_changed` fault if pointers moved among elements that hold something that cannot follow them.
  translation(const relink_job& job, channel& bus, team& workers);

  /// The device's bytes for a host address in the holders.
  [[nodiscard]] const std::byte* original(address host) const { return original_.at(device_of(host)); }

  /// Writes the translated elements to the host, where descriptions then run. `restore` puts the old ones back.
  void write_host(team& workers) const { translated_.write_host(blocks_, workers); }
  void restore(team& workers) const { previous_.write_host(blocks_, workers); }
  [[nodiscard]] const std::byte* previous(address host) const { return previous_.at(device_of(host)); }

  /// Throws a `shape_changed` fault if that would undo a change of the host's, or change a key.
  void check_values(root& roots, team& workers) const;

  /// A pointer among these host bytes that a kernel turned to something outside the mirror, or to a number; or null.
  [[nodiscard]] const stray* stray_in(interval host) const;

  [[nodiscard]] bool is_uploaded(interval host) const;
  [[nodiscard]] bool is_among_holders(interval host) const;

  /// Whether a link to this host address leads into another mirror.
  [[nodiscard]] bool is_outside(address host) const {
    return job_->outside_to_device && job_->outside_to_device(host) != 0;
  }

  /// Whether the upload left this device address as it was.
  [[nodiscard]] bool was_left(address device) const { return std::ranges::binary_search(left_, device); }

  /// The bytes of the scratch array that starts here; 0 if none does.
  [[nodiscard]] std::size_t scratch_bytes(address device) const;

  /// The host address for `device`, if that is in, or at the end of, the array that `previous` pointed into; else 0.
  [[nodiscard]] address in_same_array(address device, address previous) const;

  /// The host address for a device address in the mirror; else 0.
  [[nodiscard]] address host_of(address device) const;

 private:
  [[nodiscard]] address device_of(address host) const { return region_of(host).translate(host); }

  /// `host` is in the copy.
  [[nodiscard]] address_map::region region_of(address host) const {
    return *to_device_->find(host);  // NOLINT(bugprone-unchecked-optional-access)
  }

  void collect_fixed_arrays(team& workers);
  void translate_words(block_id id);

  /// Says whether the block holds anything that could not follow a moved pointer.
  bool translate_slots(block_id id);
  void require_stuck_unmoved(block_id id);
  std::atomic<bool>& moved_flag(const slice& held);
  [[nodiscard]] address moved_pointer(const block& in, const slice& held, const edge& listed, const setting& set,
                                      address device);

  const relink_job* job_;
  const plan* before_;
  const address_map* to_device_;
  address_map to_host_;
  std::vector<block_id> blocks_;
  device_copy original_;
  device_copy translated_;
  device_copy previous_;
  std::mutex mutex_;
  std::vector<stray> strays_;
  std::vector<address> left_;
  std::vector<interval> scratch_;

  /// For each stretch of the host structure, whether a pointer in it moved.
  std::vector<std::atomic<bool>> moved_;

  /// Zeros that a wild pointer is made to point at, in case a description reads through it before listing it.
  pages nowhere_;
};

}  // namespace ferry::detail
