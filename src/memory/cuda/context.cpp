#include "memory/cuda/context.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "memory/cuda/driver.hpp"
#include "memory/cuda/runtime.hpp"
#include "support/process_wide.hpp"
#include "support/team.hpp"

namespace ferry::detail {
namespace {

constexpr const char* starting = "starting CUDA";

/// The latest context to have had each handle.
struct known_contexts {
  std::mutex mutex;
  std::vector<gpu_context> all;
};

CUcontext current_handle() {
  CUcontext handle = nullptr;
  return driver::calls().current_context(&handle) == CUDA_SUCCESS ? handle : nullptr;
}

/// Asked before the id, because compute-sanitizer reports each call that fails.
bool primary_is_active(int device) {
  unsigned flags = 0;
  int active = 0;
  return driver::calls().primary_state(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

bool is_primary_of(int device, CUcontext handle) {
  if (!primary_is_active(device)) return false;  // Retaining would start it.
  CUcontext primary = nullptr;
  check(driver::calls().retain_primary(&primary, device), starting);
  driver::calls().release_primary(device);
  return primary == handle;
}

/// 0 if it has ended.
std::uint64_t id_of(CUcontext handle) {
  unsigned long long id = 0;
  const CUresult status = driver::calls().context_id(handle, &id);
  if (status == CUDA_ERROR_CONTEXT_IS_DESTROYED) return 0;
  check(status, "waiting for the device's earlier work");
  return id;
}

}  // namespace

gpu_context gpu_context::current() {
  const int device = current_device();
  if (current_handle() == nullptr) {
    check(cudaSetDevice(device), starting);
  } else if (!primary_is_active(device)) {
    // The runtime restarts a primary context that was reset, and leaves one of the user's alone.
    const relaxed_capture capture;
    check(cudaFree(nullptr), starting);
  }
  auto* const handle = current_handle();
  const std::uint64_t id = id_of(handle);
  if (id == 0) throw_cuda(cudaErrorContextIsDestroyed, starting);

  auto& known = process_wide<known_contexts>();
  const std::scoped_lock lock(known.mutex);
  const auto found = std::ranges::find(known.all, handle, &gpu_context::handle);
  if (found != known.all.end()) return found->id_ == id ? *found : *found = gpu_context(handle, id, device);
  known.all.reserve(known.all.size() + 1);  // First, so that a witness cannot be lost.
  return known.all.emplace_back(gpu_context(handle, id, device));
}

std::uint64_t gpu_context::current_id() noexcept {
  auto* const handle = current_handle();
  auto& known = process_wide<known_contexts>();
  const std::scoped_lock lock(known.mutex);
  const auto found = std::ranges::find(known.all, handle, &gpu_context::handle);
  try {
    return found != known.all.end() && found->exists() ? found->id_ : 0;
  } catch (const std::exception&) {
    return 0;
  }
}

gpu_context::gpu_context(CUcontext handle, std::uint64_t id, int device) : handle_(handle), id_(id), device_(device) {
  if (is_primary_of(device, handle)) return;
  const relaxed_capture capture;
  void* witness = nullptr;
  check(cudaMalloc(&witness, 1), starting);
  witness_ = address_of(witness);
  witness_id_ = driver::calls().ask(CU_POINTER_ATTRIBUTE_BUFFER_ID, witness_);
}

bool gpu_context::exists() const {
  const bool may_ask = is_primary() ? primary_is_active(device_)
                                    : current_handle() == handle_ ||
                                          driver::calls().ask(CU_POINTER_ATTRIBUTE_BUFFER_ID, witness_) == witness_id_;
  return may_ask && id_of(handle_) == id_;
}

relaxed_capture::relaxed_capture() {
  check(cudaThreadExchangeStreamCaptureMode(&before_), "setting the thread's capture mode");
}

relaxed_capture::~relaxed_capture() {
  if (before_ != cudaStreamCaptureModeRelaxed) succeeded(cudaThreadExchangeStreamCaptureMode(&before_));
}

context_scope::pushed::pushed(CUcontext context) {
  if (current_handle() == context) return;
  // A worker keeps it for the next time: changing contexts contends with other threads' calls.
  must_pop_ = !team::on_worker();
  const driver& calls = driver::calls();
  check(must_pop_ ? calls.push_context(context) : calls.set_context(context), "selecting the mirror's context");
}

context_scope::pushed::~pushed() {
  CUcontext popped = nullptr;
  if (must_pop_) driver::calls().pop_context(&popped);
}

}  // namespace ferry::detail
