# Makes the installation a package that can be moved: for find_package, for pkg-config, and as an
# archive. Each library brings its own file of targets.

include(CMakePackageConfigHelpers)

# A C program must name libstdc++ itself, or another of its libraries could load an older one first.
set(load_cxx -Wl,--push-state,--no-as-needed,-l:libstdc++.so.6,--pop-state)

configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/stokerConfig.cmake.in" stokerConfig.cmake
  INSTALL_DESTINATION "${STOKER_PACKAGE_DIR}" PATH_VARS CMAKE_INSTALL_LIBDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/stokerConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion)
stoker_install_for_builds(
  FILES "${PROJECT_BINARY_DIR}/stokerConfig.cmake" "${PROJECT_BINARY_DIR}/stokerConfigVersion.cmake"
        "${CMAKE_CURRENT_LIST_DIR}/StokerLibtorch.cmake"
  DESTINATION "${STOKER_PACKAGE_DIR}")
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/stoker")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
function(stoker_pkg_config name requires libs)
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/stoker.pc.in" pkgconfig/${name}.pc @ONLY)
  stoker_install_for_builds(FILES "${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc"
                            DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()
# The flags of stokerConfig.cmake.in, which gives their reasons.
string(JOIN " " find -L\${libdir} -Wl,-rpath,\${libdir} -Wl,-rpath,\${libdir}/stoker/cxx
       -Wl,-rpath-link,\${libdir}/stoker -Wl,--allow-shlib-undefined)
stoker_pkg_config(stoker-runtime "" "${find} -lstoker_runtime -pthread")
stoker_pkg_config(stoker-pipeline stoker-runtime -lstoker_pipeline)
stoker_pkg_config(stoker stoker-pipeline "")
if(TARGET stoker_c)
  stoker_pkg_config(stoker-c "" "${find} -lstoker_c -L\${libdir}/stoker/cxx ${load_cxx}")
endif()
if(TARGET stoker_trainer)
  stoker_pkg_config(stoker-trainer stoker-pipeline -lstoker_trainer)
endif()

if(STOKER_BUNDLE)
  install(SCRIPT "${CMAKE_CURRENT_LIST_DIR}/StokerInstall.cmake")
  install(CODE "
    stoker_installed(lib [[${CMAKE_INSTALL_LIBDIR}]])
    stoker_installed(bin [[${CMAKE_INSTALL_BINDIR}]])
    stoker_installed(licenses [[${CMAKE_INSTALL_DATADIR}/doc/stoker/licenses]])
    stoker_bundle([[$<TARGET_FILE:stoker_pipeline>]] \"\${lib}/stoker\" \"\${licenses}\" WARNING)")

  # pyarrow's two libraries go along. Any other Arrow needs a hundred, and stays where it is.
  if(TARGET stoker_arrow AND STOKER_PYARROW AND NOT SKBUILD)
    list(JOIN STOKER_LIBRARY_RPATH : rpath)
    install(CODE "
      stoker_bundle([[$<TARGET_FILE:stoker_arrow>]] \"\${lib}/stoker\" \"\${licenses}\" WARNING)
      file(RPATH_SET FILE \"\${lib}/libstoker_arrow.so\" NEW_RPATH [[${rpath}]])")
  endif()

  # These now need nothing of where they were built. The trainer still looks for libtorch there.
  foreach(target stoker_runtime stoker_pipeline stoker_c stoker)
    if(NOT TARGET ${target})
      continue()
    elseif(target STREQUAL "stoker")
      set(folder bin)
      list(JOIN STOKER_PROGRAM_RPATH : rpath)
    else()
      set(folder lib)
      list(JOIN STOKER_LIBRARY_RPATH : rpath)
    endif()
    install(CODE "file(RPATH_SET FILE \"\${${folder}}/$<TARGET_FILE_NAME:${target}>\"
                       NEW_RPATH [[${rpath}]])")
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL AND STOKER_BUILD_TESTS)
  include("${PROJECT_SOURCE_DIR}/kit/prebuilt.cmake")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
  set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
