# Settings for all of ferry's own code, in a developer's build only.

option(CMAKE_COMPILE_WARNING_AS_ERROR "Treat warnings as errors" ON)
option(FERRY_PRECOMPILE "Precompile headers: quicker from cold, but ccache cannot cache the result" OFF)
option(FERRY_JOIN "Compile the sources of a folder together: quicker from cold, but slower after an edit" OFF)
option(FERRY_OPTIMISE_LIBRARY "Compile the library with -O1, even if the programs are not optimised" OFF)

include(${CMAKE_CURRENT_LIST_DIR}/join.cmake)

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The C++ that nvcc generates is not pedantic.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wshadow,-Wconversion>")

# The default linker takes seconds over each sanitized program.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=gold FERRY_HAVE_GOLD)
  if(FERRY_HAVE_GOLD)
    add_link_options(-fuse-ld=gold)
  endif()
endif()

# libstdc++ 12's stable_sort calls a function that it has itself deprecated, which only clang reports.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)
