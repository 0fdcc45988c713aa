#include <memory>

#include <ferry/detail/snapshot_core.hpp>
#include <ferry/download.hpp>
#include <ferry/error.hpp>

#include "describe/fault.hpp"
#include "describe/host_memory_errors.hpp"
#include "download/device_cache.hpp"
#include "download/download.hpp"
#include "mirror/state.hpp"
#include "support/trace.hpp"

namespace ferry::detail {
namespace {

/// A mirror's allocation, and the part of it that is sure to be wanted.
struct known_memory {
  interval all{};
  interval wanted{};
  downloading::left_memory left = {};
};

std::unique_ptr<snapshot_memory> download_on(const target& where, const options& settings, const known_memory& known,
                                             const downloading::root_lister& list_roots) {
  const trace whole("download");
  team workers(settings.threads);
  const std::unique_ptr<channel> bus = where.connect_on(settings.stream);
  bus->widen();
  const auto open = [&]() -> std::unique_ptr<downloading::source> {
    if (!where.is_gpu()) return downloading::open_host_source(known.all);
    auto cache = std::make_unique<downloading::device_cache>(where.open_map(), *bus, workers, known.all);
    // All threads can fetch it at once, whereas a search of a list would come to it a page at a time.
    if (known.wanted.size() != 0) cache->look(known.wanted);
    return cache;
  };
  std::unique_ptr<snapshot_memory> result = downloading::download_from(open, list_roots, where, workers, known.left);
  bus->finish();
  return result;
}

}  // namespace

snapshot_core::snapshot_core() noexcept = default;
snapshot_core::snapshot_core(snapshot_core&& other) noexcept = default;
snapshot_core& snapshot_core::operator=(snapshot_core&& other) noexcept = default;
snapshot_core::~snapshot_core() = default;

snapshot_core::snapshot_core(root& roots, const options& settings)
    : memory_(reporting_host_memory([&] {
        const linked_mirrors linked(settings.links_into);
        return download_on(*target::open(settings), settings, {.left = {linked.allocations(), {}}},
                           [&](visitor& listener) { roots.describe(listener); });
      })),
      size_(roots.count) {}

snapshot_core::snapshot_core(const mirror_core& copy, root* roots, const options* settings) : size_(copy.size()) {
  if (size_ == 0) return;
  const mirror_state& state = *copy.state();
  const options& chosen = settings != nullptr ? *settings : state.settings();
  const void* const first = copy.get();
  const root& description = roots != nullptr ? *roots : state.roots();
  try {
    memory_ = reporting_host_memory([&] {
      // Another description may well reach only a little of it.
      const known_memory known{state.memory().addresses(),
                               roots != nullptr ? interval{} : state.memory().filled(),
                               {state.linked().allocations(), state.allocations()}};
      return download_on(state.where(), chosen, known,
                         [&](visitor& listener) { description.describe_copy(listener, first, size_); });
    });
  } catch (const error& failure) {
    if (failure.code() != errc::cuda) throw;
    throw state.explained(failure);
  }
}

const void* snapshot_core::get() const noexcept { return memory_ != nullptr ? memory_->root : nullptr; }

}  // namespace ferry::detail
