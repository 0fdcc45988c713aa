#include "transfer/run_stager.hpp"

#include <cstring>

#include "support/prefetch.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {

void run_stager::add(const run_list& list, std::byte* packed) {
  for (std::span<const strided_run> rest = list.runs(); !rest.empty();) {
    std::size_t count = 0;
    do {
      effort_ +=
          std::size_t{rest[count].rows} * std::min<std::size_t>(rest[count].stride + (cache_line / 4), cache_line);
      ++count;
    } while (count != rest.size() && rest[count].packed_end() - rest.front().packed <= tuned.load_bytes / 12);
    requests_.push_back({{rest.front().packed, rest[count - 1].packed_end()}, groups_.size(), count, 0, false});
    groups_.push_back({rest.first(count), packed});
    rest = rest.subspan(count);
  }
}

void run_stager::send(channel& bus, team& workers) {
  does_ = action::send;
  detail::send(bus, workers, requests_, *this, {.effort = effort_});
}

void run_stager::fetch(channel& bus, team& workers) {
  if (requests_.empty()) return;
  detail::fetch(bus, workers, requests_, *this, {.effort = effort_});
}

void run_stager::fetch_to(const device_copy& copy, channel& bus, team& workers) {
  copy_ = &copy;
  fetch(bus, workers);
}

address run_stager::compare(channel& bus, team& workers) {
  does_ = action::compare;
  try {
    fetch(bus, workers);
  } catch (const differing& found) {
    return found.host;
  }
  return 0;
}

void run_stager::locate(const request& part, std::size_t staged, extent_list& extents, workbench& /*own*/) const {
  for (const strided_run& run : groups_[part.index].runs) {
    const std::size_t at = staged + (run.packed - part.bytes.begin);
    if (run.rows == 1) {
      extents.add(run.device, at, run.bytes);
    } else {
      extents.add({run.device, static_cast<std::uint32_t>(at), run.bytes, run.rows, run.stride});
    }
  }
}

void run_stager::handle(const request& part, std::byte* staged, workbench& /*own*/) {
  const auto& [runs, packed] = groups_[part.index];
  if (packed != nullptr) {
    std::memcpy(packed + part.bytes.begin, staged, part.bytes.size());
    return;
  }
  for (std::size_t i = 0; i != runs.size(); ++i) {
    if (i + prefetch_distance < runs.size())
      prefetch_array(runs[i + prefetch_distance].host, runs[i + prefetch_distance].bytes);
    std::byte* const own = staged + (runs[i].packed - part.bytes.begin);
    const strided_run& run = runs[i];
    if (does_ == action::send) {
      pack_run(run, bytes_at(run.host), own);
    } else if (does_ == action::fetch) {
      unpack_run(run, own, copy_ != nullptr ? copy_->at(run.device) : bytes_at(run.host));
    } else {
      for (std::size_t row = 0; row != run.rows; ++row) {
        const address host = run.host + (row * run.stride);
        if (std::memcmp(bytes_at(host), own + (row * run.bytes), run.bytes) != 0) throw differing{host};
      }
    }
  }
}

}  // namespace ferry::detail
