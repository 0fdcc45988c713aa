#include "faults/cuda/simulation.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iterator>

#include "faults/injection.hpp"

namespace ferry::test {
namespace {

using detail::address;

std::atomic<Simulation*> running = nullptr;

// ferry remembers devices and contexts by number, so these never repeat, nor meet a real one.
int next_ordinal = 1000;
unsigned long long next_context = 1ULL << 60;

constexpr address first_address = address{0x9} << 44;
address next_address = first_address;

[[noreturn]] void broken_rule(const char* what) {
  std::fprintf(stderr, "the simulated GPU saw %s\n", what);
  std::abort();
}

}  // namespace

void Simulation::Stream::run_until(std::size_t position) {
  for (; finished < position; ++finished) {
    queued.front()();
    queued.pop_front();
  }
}

Simulation::Simulation() {
  running = this;
  add_device();
}

Simulation::~Simulation() {
  const Exemption own;
  running = nullptr;
  devices_.clear();
  memory_.clear();
}

Simulation* Simulation::active() { return running; }

int Simulation::add_device(bool has_pools) {
  const Exemption own;
  devices_[next_ordinal].has_pools = has_pools;
  select(next_ordinal);
  return next_ordinal++;
}

void Simulation::reset_device() {
  const Exemption own;
  for (Stream& each : device().context.streams) each.run_until(each.end());
  for (const address first : device().context.plain_allocations) memory_.erase(first);
  device().context = {};
}

int& Simulation::current() {
  thread_local int ordinal = 0;
  return ordinal;
}

void Simulation::select(int ordinal) {
  current() = ordinal;
  Context& context = device().context;
  if (context.id != 0) return;
  context.id = next_context++;
  context.streams.push_back({ordinal});
}

Simulation::Device& Simulation::device() {
  const auto found = devices_.find(current());
  if (found == devices_.end()) broken_rule("a thread that has selected no device");
  return found->second;
}

Simulation::Stream& Simulation::stream(cudaStream_t handle) {
  if (handle == nullptr) {
    select(current());
    return device().context.streams.front();
  }
  for (auto& [ordinal, each] : devices_) {
    for (Stream& made : each.context.streams) {
      if (static_cast<void*>(&made) == handle) return made;
    }
  }
  broken_rule("a stream that does not exist");
}

Simulation::Event& Simulation::event(cudaEvent_t handle) {
  for (auto& [ordinal, each] : devices_) {
    for (Event& made : each.context.events) {
      if (static_cast<void*>(&made) == handle) return made;
    }
  }
  broken_rule("an event that does not exist");
}

Simulation::Stream& Simulation::stream_here(cudaStream_t handle) {
  Stream& found = stream(handle);
  if (found.device != current()) broken_rule("work for a device that is not current");
  return found;
}

void* Simulation::allocate(std::size_t bytes) {
  constexpr std::size_t spacing = std::size_t{2} << 20;
  const address first = next_address;
  next_address += detail::align_up(bytes + 1, spacing);
  return allocate_at(first, bytes);
}

void* Simulation::allocate_at(address first, std::size_t bytes) {
  memory_[first] = {current(), std::vector(bytes, std::byte{0xcd})};
  return detail::bytes_at(first);
}

void Simulation::free(const void* memory) {
  if (memory_.erase(detail::address_of(memory)) == 0) broken_rule("a free of what is not allocated");
}

detail::interval Simulation::allocation_at(address place) const {
  const auto next = memory_.upper_bound(place);
  if (next == memory_.begin()) return {};
  const auto& [first, allocation] = *std::prev(next);
  const detail::interval found{first, first + allocation.bytes.size()};
  return found.contains(place) ? found : detail::interval{};
}

int Simulation::owner_of(address place) const { return memory_.at(allocation_at(place).begin).device; }

bool Simulation::is_pinned(const void* page) const {
  return std::ranges::any_of(devices_, [&](const auto& entry) { return entry.second.context.pinned.contains(page); });
}

std::byte* Simulation::resolve(const void* place, std::size_t bytes) {
  const address first = detail::address_of(place);
  if (first < first_address) return detail::bytes_at(first);
  const detail::interval around = allocation_at(first);
  if (first + bytes > around.end) broken_rule("an access outside any allocation");
  return memory_[around.begin].bytes.data() + (first - around.begin);
}

}  // namespace ferry::test
