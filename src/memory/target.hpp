#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <ferry/options.hpp>

#include "memory/channel.hpp"
#include "memory/device_map.hpp"

namespace ferry::detail {

enum class residence : std::uint8_t {
  host,      ///< Unknown to the driver: ordinary memory, the heap of `malloc` in kernels, or none at all.
  device,    ///< Only kernels can read it.
  anywhere,  ///< Pinned or managed, and every address on the host target.
};

/// Where a copy lives: a CUDA context and a stream, or the host. All that the other stages know of CUDA.
class target {
 public:
  /// The target that `settings.memory` asks for: on a GPU, in the current context. Throws `no_device`.
  static std::unique_ptr<target> open(const options& settings);

  target() = default;
  target(const target&) = delete;
  target& operator=(const target&) = delete;
  virtual ~target() = default;

  [[nodiscard]] virtual bool is_gpu() const = 0;

  /// Tells CUDA contexts apart: it differs between devices, and after `cudaDeviceReset`.
  [[nodiscard]] virtual std::uint64_t context_id() const = 0;

  /// No allocation larger than this can succeed.
  [[nodiscard]] virtual std::size_t capacity() const = 0;

  /// Any thread may ask.
  [[nodiscard]] virtual residence locate(std::uintptr_t address) const = 0;

  /// Null on the host target.
  [[nodiscard]] virtual std::unique_ptr<device_map> open_map() const { return nullptr; }

  /// Takes memory from the user's resource, while a channel is open. Throws `out_of_memory`, with the size.
  void* allocate(std::size_t bytes, std::size_t alignment);

  /// Waits for the work that may use the memory, and gives it back.
  virtual void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept = 0;

  /// Makes the target's context current until the channel is destroyed. Refuses a capturing stream.
  [[nodiscard]] virtual std::unique_ptr<channel> connect() const = 0;

  /// The same, with another stream in place of the target's own.
  [[nodiscard]] virtual std::unique_ptr<channel> connect_on(stream_t /*stream*/) const { return connect(); }

  /// Orders this target's later work after what is queued on another of the same context, while a channel is open.
  virtual void follow(const target& /*earlier*/) const {}

 private:
  /// Null, or `std::bad_alloc`, if there is not enough.
  virtual void* try_allocate(std::size_t bytes, std::size_t alignment) = 0;
};

std::unique_ptr<target> open_host(memory_resource& memory);
std::unique_ptr<target> open_gpu(const options& settings);

[[noreturn]] void throw_no_device(const char* cause);

/// The size of the machine's main memory.
std::size_t host_capacity();

/// The staging memory that the process has pinned.
std::size_t pinned_bytes();

}  // namespace ferry::detail
