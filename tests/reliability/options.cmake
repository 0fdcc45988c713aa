# Exporting the statics of templates would keep the plugin loaded, whatever ferry did.
add_library(plugin MODULE ${CMAKE_CURRENT_LIST_DIR}/plugin/use_ferry.cpp)
target_link_libraries(plugin PRIVATE ferry::ferry)
target_link_options(plugin PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/plugin/exports.map)
add_dependencies(reliability_tests plugin)
target_link_libraries(reliability_tests PRIVATE ${CMAKE_DL_LIBS})
