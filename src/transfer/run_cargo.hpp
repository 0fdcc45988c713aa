#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "transfer/device_copy.hpp"
#include "transfer/run_list.hpp"
#include "transfer/shipment.hpp"

namespace ferry::detail {

/// Lists of runs to ship.
class run_cargo final : public cargo {
 public:
  run_cargo() = default;
  explicit run_cargo(std::span<const run_list> lists) {
    for (const run_list& list : lists) add(list);
  }
  run_cargo(const run_cargo&) = delete;
  run_cargo& operator=(const run_cargo&) = delete;
  ~run_cargo() = default;

  /// With `packed`, fetched bytes go there, side by side, and not to the host structure.
  void add(const run_list& list, std::byte* packed = nullptr);

  void send(channel& link, team& workers);
  void fetch(channel& link, team& workers);

  /// Fetches to `copy`, and not to the host structure.
  void fetch_to(const device_copy& copy, channel& link, team& workers);

  /// Only compares. The host address of a run that differs, or 0.
  address compare(channel& link, team& workers);

  void locate(const parcel& part, std::size_t staged, extent_list& extents, workbench& own) const override;
  void handle(const parcel& part, std::byte* staged, workbench& own) override;

 private:
  enum class action : std::uint8_t { fetch, send, compare };

  /// Ends a comparison.
  struct differing {
    address host;
  };

  struct group {
    std::span<const strided_run> runs;
    std::byte* packed;
  };

  std::vector<group> groups_;
  std::vector<parcel> parcels_;
  std::size_t effort_ = 0;
  action does_ = action::fetch;
  const device_copy* copy_ = nullptr;
};

}  // namespace ferry::detail
