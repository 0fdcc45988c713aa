find_package(benchmark REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

ferry_add_program(ferry_bench harness/main.cpp workloads/problems.cu workloads/layouts.cu workloads/graphs.cu
  workloads/containers.cu workloads/virtuals.cu workloads/updates.cu workloads/latency.cu workloads/kernels.cu
  workloads/cells.cu)
# The library's own headers give the memory figures.
target_include_directories(ferry_bench PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_bench PRIVATE benchmark::benchmark OpenMP::OpenMP_CXX)
# A baseline must never be slow because of the build type.
target_compile_options(ferry_bench PRIVATE -O3 $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>)

if(FERRY_CUDA)
  find_package(vecmem QUIET COMPONENTS CUDA)
endif()
if(vecmem_FOUND)
  target_compile_definitions(ferry_bench PRIVATE FERRY_BENCH_VECMEM)
  target_link_libraries(ferry_bench PRIVATE vecmem::core vecmem::cuda)
endif()

# Only the results are checked, never the times.
add_test(NAME bench.verifies_its_results
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/bench --binary $<TARGET_FILE:ferry_bench> "/small/fresh/.*/ferry")
set_tests_properties(bench.verifies_its_results PROPERTIES SKIP_RETURN_CODE 77)
