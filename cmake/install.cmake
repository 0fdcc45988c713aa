# The installed tree finds its parts by relative paths, so it can be moved.

include(CMakePackageConfigHelpers)
set(ferry_config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ferry)

install(TARGETS ferry EXPORT ferry-targets)
install(DIRECTORY include/ferry TYPE INCLUDE)
install(EXPORT ferry-targets NAMESPACE ferry:: DESTINATION ${ferry_config_dir})

# A static library leaves its dependencies for the program to link.
get_target_property(ferry_type ferry TYPE)
string(COMPARE EQUAL ${ferry_type} STATIC_LIBRARY ferry_static)

configure_file(cmake/ferry-config.cmake.in ferry-config.cmake @ONLY)
write_basic_package_version_file(ferry-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ferry-config.cmake ${PROJECT_BINARY_DIR}/ferry-config-version.cmake
        DESTINATION ${ferry_config_dir})

if(ferry_static)
  set(ferry_pc_libraries "-ldl -lpthread")
  if(FERRY_CUDA)
    set(ferry_pc_libraries "-L\${cudalibdir} -lcudart_static -lrt -ldl -lpthread")
  endif()
endif()
file(RELATIVE_PATH ferry_pc_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ferry.pc.in ferry.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferry.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES /[.]git/ ${PROJECT_SOURCE_DIR}/build/)
  include(CPack)
endif()
