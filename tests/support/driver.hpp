#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

namespace ferry::test {

/// Calls a function of the driver, which the tests do not link. It must have the form that it had in CUDA 12.0.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* found = nullptr;
  ASSERT_EQ(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault), cudaSuccess) << name;
  ASSERT_NE(found, nullptr) << name;
  ASSERT_EQ(reinterpret_cast<CUresult (*)(Arguments...)>(found)(arguments...), CUDA_SUCCESS) << name;
}

}  // namespace ferry::test
