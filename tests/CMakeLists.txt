find_package(GTest REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(GoogleTest)

# With clang as its host compiler, nvcc reports GoogleTest's registration variables as unused.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--diag-suppress=177>)
endif()

# Gives nvcc a flag for the sources whose names end in `suffix`.
function(ferry_flag_sources sources suffix flag)
  list(FILTER sources INCLUDE REGEX "${suffix}$")
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:CUDA>:${flag}>)
endfunction()

# One program for each folder.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cu */*_test.cpp)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cu ${suite}/*.cpp)
  ferry_add_program(${suite}_tests ${sources})
  target_include_directories(${suite}_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${suite}_tests PRIVATE GTest::gtest_main Eigen3::Eigen)

  ferry_flag_sources("${sources}" _relaxed_test.cu --expt-relaxed-constexpr)
  ferry_flag_sources("${sources}" _per_thread_test.cu --default-stream=per-thread)

  include(${suite}/options.cmake OPTIONAL)
  if(suite STREQUAL "reliability")
    target_link_libraries(${suite}_tests PRIVATE OpenMP::OpenMP_CXX)
    target_compile_options(${suite}_tests PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>)
  endif()
  ferry_join_sources(${suite}_tests)
  # OpenMP's flag would make the precompiled header invalid.
  if(NOT suite STREQUAL "reliability")
    ferry_share_header(${suite}_tests ${CMAKE_CURRENT_SOURCE_DIR}/support/targets.hpp)
  endif()

  gtest_discover_tests(${suite}_tests
    TEST_PREFIX ${suite}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 300)
endforeach()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/compile_fail/CMakeLists.txt)
  add_subdirectory(compile_fail)
endif()
