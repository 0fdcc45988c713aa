file(GLOB sources CONFIGURE_DEPENDS */*.cpp memory/host/*.cpp)
if(FERRY_CUDA)
  file(GLOB gpu_sources CONFIGURE_DEPENDS memory/cuda/*.cpp memory/cuda/*.cu)
else()
  file(GLOB gpu_sources CONFIGURE_DEPENDS memory/no_cuda/*.cpp)
endif()

add_library(ferry ${sources} ${gpu_sources})
add_library(ferry::ferry ALIAS ferry)
set_target_properties(ferry PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  POSITION_INDEPENDENT_CODE ON
  DEFINE_SYMBOL ""
  CUDA_ARCHITECTURES "${FERRY_CUDA_ARCHITECTURES}"
  CUDA_SEPARABLE_COMPILATION OFF)

target_include_directories(ferry
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE .)

# The feature cuda_std_20 would not do: CMake 3.25.1 lacks it, and it fails in a parent that has not enabled CUDA.
target_compile_features(ferry PUBLIC cxx_std_20)
target_compile_options(ferry PUBLIC
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<NOT:$<IN_LIST:$<TARGET_PROPERTY:CUDA_STANDARD>,23$<SEMICOLON>26>>>:-std=c++20>")

# Without this, position-independent code would keep GCC from inlining the library's own functions.
target_compile_options(ferry PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)

target_compile_options(ferry PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-include${CMAKE_CURRENT_SOURCE_DIR}/memory/cuda/register_early.hpp>)

# Addresses are translated by counting bits, for which every x86-64 processor since 2008 has an instruction.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(ferry PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mpopcnt>)
endif()

# A project that sets no build type still gets a fast ferry.
if(NOT FERRY_DEVELOPER)
  target_compile_options(ferry PRIVATE $<$<CONFIG:>:-O2>)
endif()

target_link_libraries(ferry PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(FERRY_CUDA)
  # Evaluated for whatever is being linked, so a static ferry uses the CUDA runtime that the program chose.
  set(wants_shared_runtime $<STREQUAL:$<UPPER_CASE:$<TARGET_PROPERTY:CUDA_RUNTIME_LIBRARY>>,SHARED>)
  target_link_libraries(ferry PRIVATE $<IF:${wants_shared_runtime},CUDA::cudart,CUDA::cudart_static>)
  # A shared ferry's runtime must stay apart from the program's: each has its own state.
  target_link_options(ferry PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(FERRY_DEVELOPER)
  ferry_join_sources(ferry)
endif()
if(FERRY_OPTIMISE_LIBRARY)
  target_compile_options(ferry PRIVATE -O1)
endif()
if(FERRY_PRECOMPILE)
  foreach(header algorithm atomic functional memory mutex span sstream string thread unordered_map vector)
    target_precompile_headers(ferry PRIVATE $<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>)
  endforeach()
endif()
