#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "support/address.hpp"
#include "support/pages.hpp"

namespace ferry::test {

/// GPUs made of ordinary memory, for what real ones make slow or scarce: a cold start for each failure, a second
/// device, a machine with none. Queued work runs as late as CUDA's rules allow, and breaking those rules fails the
/// test. While one lives, the stand-ins call it in place of the CUDA runtime.
class Simulation {
 public:
  struct Stream {
    int device;
    std::deque<std::function<void()>> queued = {};
    std::size_t finished = 0;

    [[nodiscard]] std::size_t end() const { return finished + queued.size(); }
    void run_until(std::size_t position);
  };

  struct Event {
    Stream* stream = nullptr;
    std::size_t position = 0;
  };

  /// What `cudaDeviceReset` destroys. The first stream is the legacy one.
  struct Context {
    unsigned long long id = 0;
    std::list<Stream> streams = {};
    std::list<Event> events = {};
    std::map<const void*, std::size_t> pinned = {};
    std::list<detail::pages> host_allocations = {};
    std::set<detail::address> plain_allocations = {};
  };

  struct Device {
    bool has_pools = true;
    bool registers_host_memory = true;
    int pools = 0;
    Context context = {};
  };

  Simulation();
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  /// Null if there is none.
  static Simulation* active();

  /// Makes current a device that ferry has never seen, and gives its number.
  int add_device(bool has_pools = true);
  void reset_device();

  /// The calling thread's. A new thread has 0, on which no call may start a context.
  static int& current();
  void select(int ordinal);
  Device& device();

  /// The handle of a device's context, which a reset does not change.
  static CUcontext handle_of(int ordinal) { return reinterpret_cast<CUcontext>(static_cast<detail::address>(ordinal)); }
  static int ordinal_of(CUcontext handle) { return static_cast<int>(detail::address_of(handle)); }
  Device& device_of(CUcontext handle) { return devices_.at(ordinal_of(handle)); }

  Stream& stream(cudaStream_t handle);
  Event& event(cudaEvent_t handle);

  /// As `stream`, for calls that CUDA allows only on the stream's own device.
  Stream& stream_here(cudaStream_t handle);

  /// Device addresses are ones that the host cannot read.
  void* allocate(std::size_t bytes);

  /// The same at `first`, which the caller keeps unreadable.
  void* allocate_at(detail::address first, std::size_t bytes);
  void free(const void* memory);
  [[nodiscard]] detail::interval allocation_at(detail::address place) const;
  [[nodiscard]] int owner_of(detail::address place) const;
  [[nodiscard]] bool is_pinned(const void* page) const;

  /// Where the bytes at a host or device address really are.
  std::byte* resolve(const void* place, std::size_t bytes);

  std::mutex mutex;

 private:
  struct Allocation {
    int device;
    std::vector<std::byte> bytes;
  };

  std::map<int, Device> devices_;
  std::map<detail::address, Allocation> memory_;
};

}  // namespace ferry::test
