# DLPack's header goes with ours. It keeps its guard, so a host's own copy can stand in for it.
configure_file("${STOKER_DLPACK_HEADER}" "${STOKER_INCLUDE_DIR}/stoker/dlpack.h" COPYONLY)
stoker_install_for_builds(FILES "${STOKER_INCLUDE_DIR}/stoker/dlpack.h"
                          DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/stoker")

stoker_library(c SOURCES stoker.cpp HEADERS stoker.h)
target_compile_definitions(stoker_c PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(stoker_c PRIVATE stoker::pipeline nlohmann_json::nlohmann_json)
# Its users need no C++ compiler.
set_target_properties(stoker_c PROPERTIES SOVERSION 1 INTERFACE_COMPILE_FEATURES "")
set_target_properties(stoker_c PROPERTIES UNITY_BUILD OFF) # It has one source.
