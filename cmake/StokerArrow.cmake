# Looks for Apache Arrow with Parquet, as the target stoker_apache_arrow: in the folder of pyarrow's
# wheel if STOKER_PYARROW names one, and otherwise where libraries are.

set(STOKER_PYARROW "$ENV{STOKER_PYARROW}" CACHE PATH "The folder pyarrow/ of PyPI's wheel, for its libraries")
# A wheel takes pyarrow's, which need no other libraries. pip has installed it for the build.
if(SKBUILD AND NOT STOKER_PYARROW)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c
                  "import importlib.util as u; print(u.find_spec('pyarrow').submodule_search_locations[0])"
                  OUTPUT_VARIABLE STOKER_PYARROW OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()

set(libraries "")
if(STOKER_PYARROW)
  set(STOKER_ARROW_INCLUDE_DIR "${STOKER_PYARROW}/include")
  foreach(name arrow parquet arrow_s3 arrow_gcs)
    file(GLOB library "${STOKER_PYARROW}/lib${name}.so.*")
    list(APPEND libraries ${library})
  endforeach()
else()
  find_path(STOKER_ARROW_INCLUDE_DIR parquet/arrow/reader.h)
  # From version 27 the file systems are libraries of their own.
  foreach(name arrow parquet arrow_s3 arrow_gcs)
    find_library(STOKER_LIBRARY_${name} ${name})
    if(STOKER_LIBRARY_${name})
      list(APPEND libraries "${STOKER_LIBRARY_${name}}")
    endif()
  endforeach()
endif()

set(STOKER_ARROW_FOUND OFF)
if(libraries MATCHES libparquet AND EXISTS "${STOKER_ARROW_INCLUDE_DIR}/arrow/util/config.h")
  file(STRINGS "${STOKER_ARROW_INCLUDE_DIR}/arrow/util/config.h" version REGEX "ARROW_VERSION_MAJOR [0-9]+")
  string(REGEX MATCH "[0-9]+" version "${version}")
  if(version GREATER_EQUAL 21)
    set(STOKER_ARROW_FOUND ON)
    add_library(stoker_apache_arrow INTERFACE IMPORTED)
    target_include_directories(stoker_apache_arrow INTERFACE "${STOKER_ARROW_INCLUDE_DIR}")
    target_link_libraries(stoker_apache_arrow INTERFACE ${libraries})
  endif()
endif()
