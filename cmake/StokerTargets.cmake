# What all of Stoker's targets have in common.

include(GNUInstallDirs)
include(StokerRpath)

set(STOKER_PACKAGE_DIR "${CMAKE_INSTALL_LIBDIR}/cmake/stoker")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Most of a source's time goes on its headers, so several are compiled together.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# install(), for what only a compiler needs.
function(stoker_install_for_builds)
  if(STOKER_INSTALL_HEADERS)
    install(${ARGN})
  endif()
endfunction()

# Headers stand beside their sources, and are included as they are installed: "stoker/runtime/…".
set(STOKER_INCLUDE_DIR "${PROJECT_BINARY_DIR}/include")
file(MAKE_DIRECTORY "${STOKER_INCLUDE_DIR}/stoker")
foreach(folder runtime pipeline tools trainer c cli python)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${STOKER_INCLUDE_DIR}/stoker/${folder}" SYMBOLIC)
endforeach()

# A project that takes Stoker in, and names no build type, would get a loader at a tenth of its speed.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2)
endif()

function(stoker_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${STOKER_INCLUDE_DIR}>")
  # Designated initialisers leave out the options that keep their defaults.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                                             VISIBILITY_INLINES_HIDDEN ON)
  if(STOKER_SANITIZE)
    # Public, because a sanitized library works only in a sanitized program.
    target_compile_options(${target} PUBLIC -fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all
                                            -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${STOKER_SANITIZE})
  endif()
endfunction()

function(stoker_precompile target header)
  target_precompile_headers(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${PROJECT_SOURCE_DIR}/cmake/precompiled/${header}>")
endfunction()

# For the libraries that the Python package has too. Without a precompiled header, ccache can give
# it the same objects. Under a sanitizer only the time of this build matters.
function(stoker_as_shipped target)
  if(STOKER_SANITIZE)
    stoker_precompile(${target} standard.h)
  elseif(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC stops inlining once a unit has grown by 40%, which in these costs small records 2%.
    target_compile_options(${target} PRIVATE --param=inline-unit-growth=150)
  endif()
endfunction()

# The instances of other libraries' templates stay inside, so they cannot replace a host's own.
function(stoker_exports target)
  set(script "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${script}")
endfunction()

function(stoker_install_headers name)
  foreach(header ${ARGN})
    cmake_path(GET header PARENT_PATH folder)
    stoker_install_for_builds(FILES ${header}
                              DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/stoker/${name}/${folder}")
  endforeach()
endfunction()

# stoker_library(runtime SOURCES … HEADERS …) makes stoker::runtime. HEADERS are the installed ones.
function(stoker_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;HEADERS" ${ARGN})
  add_library(stoker_${name} SHARED ${arg_SOURCES})
  add_library(stoker::${name} ALIAS stoker_${name})
  stoker_target(stoker_${name})
  set_target_properties(stoker_${name} PROPERTIES EXPORT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  foreach(folder IN LISTS STOKER_DEPENDENCY_RPATH)
    # conda's linker looks for a library's own libraries only inside its sysroot, RPATH or not.
    target_link_options(stoker_${name} INTERFACE "$<BUILD_INTERFACE:LINKER:-rpath-link,${folder}>")
  endforeach()
  stoker_exports(stoker_${name})
  # A library calls its own functions directly. A small record makes a dozen such calls.
  target_link_options(stoker_${name} PRIVATE LINKER:-Bsymbolic-functions)
  stoker_one_rpath(stoker_${name})
  install(TARGETS stoker_${name} EXPORT stoker-${name}
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  stoker_install_for_builds(EXPORT stoker-${name} NAMESPACE stoker::
                            DESTINATION "${STOKER_PACKAGE_DIR}")
  stoker_install_headers(${name} ${arg_HEADERS})
endfunction()

# Adds sources of this folder to libstoker_pipeline. They are compiled together, under that name.
function(stoker_pipeline_sources group)
  target_sources(stoker_pipeline PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} TARGET_DIRECTORY stoker_pipeline PROPERTIES UNITY_GROUP ${group})
endfunction()

function(stoker_test_target name)
  stoker_target(${name})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(${name} PRIVATE STOKER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising test code only lengthens the build.
  target_compile_options(${name} PRIVATE -O0)
  if(STOKER_SANITIZE MATCHES undefined)
    # So do checks at each use of a pointer, by half. The libraries keep them.
    target_compile_options(${name} PRIVATE -fno-sanitize=vptr,null,alignment,pointer-overflow)
  endif()
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json
                                        $<TARGET_NAME_IF_EXISTS:OpenSSL::Crypto>)
endfunction()

# stoker_test(runtime_test SOURCES … LIBRARIES …) makes one GoogleTest program, and one CTest test.
function(stoker_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  stoker_test_target(${name})
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM test_headers)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 280)
endfunction()

# Seeds a test's properties. A sanitizer is several times slower, so it takes half as many cases.
function(stoker_property_cases name count)
  if(STOKER_SANITIZE)
    math(EXPR count "${count} / 2")
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=${count}")
endfunction()
