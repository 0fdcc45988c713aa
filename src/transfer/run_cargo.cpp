#include "transfer/run_cargo.hpp"

#include <cstring>

#include "support/prefetch.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {

void run_cargo::add(const run_list& list, std::byte* packed) {
  for (std::span<const strided_run> rest = list.runs(); !rest.empty();) {
    std::size_t count = 0;
    do {
      effort_ +=
          std::size_t{rest[count].rows} * std::min<std::size_t>(rest[count].stride + (cache_line / 4), cache_line);
      ++count;
    } while (count != rest.size() && rest[count].packed_end() - rest.front().packed <= tuned.load_bytes / 12);
    parcels_.push_back({{rest.front().packed, rest[count - 1].packed_end()}, groups_.size(), count, 0, false});
    groups_.push_back({rest.first(count), packed});
    rest = rest.subspan(count);
  }
}

void run_cargo::send(channel& link, team& workers) {
  does_ = action::send;
  detail::send(link, workers, parcels_, *this, {.effort = effort_});
}

void run_cargo::fetch(channel& link, team& workers) {
  if (parcels_.empty()) return;
  detail::fetch(link, workers, parcels_, *this, {.effort = effort_});
}

void run_cargo::fetch_to(const device_copy& copy, channel& link, team& workers) {
  copy_ = &copy;
  fetch(link, workers);
}

address run_cargo::compare(channel& link, team& workers) {
  does_ = action::compare;
  try {
    fetch(link, workers);
  } catch (const differing& found) {
    return found.host;
  }
  return 0;
}

void run_cargo::locate(const parcel& part, std::size_t staged, extent_list& extents, workbench& /*own*/) const {
  for (const strided_run& run : groups_[part.index].runs) {
    const std::size_t at = staged + (run.packed - part.bytes.begin);
    if (run.rows == 1) {
      extents.add(run.device, at, run.bytes);
    } else {
      extents.add({run.device, static_cast<std::uint32_t>(at), run.bytes, run.rows, run.stride});
    }
  }
}

void run_cargo::handle(const parcel& part, std::byte* staged, workbench& /*own*/) {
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
