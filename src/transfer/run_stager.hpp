#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "transfer/device_copy.hpp"
#include "transfer/run_list.hpp"
#include "transfer/staging_loop.hpp"

namespace ferry::detail {

/// Lists of runs to ship.
class run_stager final : public stager {
 public:
  run_stager() = default;
  explicit run_stager(std::span<const run_list> lists) {
    for (const run_list& list : lists) add(list);
  }
  run_stager(const run_stager&) = delete;
  run_stager& operator=(const run_stager&) = delete;
  ~run_stager() = default;

  /// With `packed`, fetched bytes go there, side by side, and not to the host structure.
  void add(const run_list& list, std::byte* packed = nullptr);

  void send(channel& bus, team& workers);
  void fetch(channel& bus, team& workers);

  /// Fetches to `copy`, and not to the host structure.
  void fetch_to(const device_copy& copy, channel& bus, team& workers);

  /// Only compares. The host address of a run that differs, or 0.
  address compare(channel& bus, team& workers);

  void locate(const request& part, std::size_t staged, extent_list& extents, workbench& own) const override;
  void handle(const request& part, std::byte* staged, workbench& own) override;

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
  std::vector<request> requests_;
  std::size_t effort_ = 0;
  action does_ = action::fetch;
  const device_copy* copy_ = nullptr;
};

}  // namespace ferry::detail
