# Loaded on first use, from beside libstoker_pipeline: see io/arrow_module.h.
add_library(stoker_arrow MODULE columns.cpp csv.cpp ipc.cpp module.cpp number_lists.cpp
            parquet.cpp stores.cpp table_memory.cpp)
stoker_target(stoker_arrow)
stoker_exports(stoker_arrow)
stoker_one_rpath(stoker_arrow)
target_link_libraries(stoker_arrow PRIVATE stoker::pipeline stoker_apache_arrow fmt::fmt)
set_target_properties(stoker_arrow PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
if(STOKER_PYARROW)
  # An environment may have an Arrow of the same name, which needs a hundred other libraries.
  set_property(TARGET stoker_arrow PROPERTY INSTALL_RPATH "${STOKER_PYARROW}" ${CMAKE_INSTALL_RPATH})
endif()
if(NOT SKBUILD)
  install(TARGETS stoker_arrow DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
