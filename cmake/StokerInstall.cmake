# Runs while installing, to make an installation carry the libraries that it needs.

cmake_policy(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/StokerLicenses.cmake")

set(stoker_glibc "^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|util))\\.so")
set(stoker_cxx_runtime "^lib(stdc\\+\\+|gcc_s)\\.so")

# Where a destination of install() is on disk.
function(stoker_installed result path)
  if(NOT IS_ABSOLUTE "${path}")
    get_filename_component(path "${CMAKE_INSTALL_PREFIX}/${path}" ABSOLUTE)
  endif()
  set(${result} "$ENV{DESTDIR}${path}" PARENT_SCOPE)
endfunction()

# The files that the loader takes for `binaries`, glibc's aside.
function(stoker_loaded_files result)
  execute_process(COMMAND ldd ${ARGN} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  if(listing MATCHES "([^\t]*) => not found")
    message(FATAL_ERROR "${CMAKE_MATCH_1} was not found, so it cannot be installed with Stoker.")
  endif()
  string(REGEX MATCHALL "=> [^\n]* \\(0x" lines "${listing}")
  set(files "")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^=> (.*) \\(0x$" "\\1" file "${line}")
    cmake_path(GET file FILENAME name)
    if(NOT name MATCHES "${stoker_glibc}")
      list(APPEND files "${file}")
    endif()
  endforeach()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()

function(stoker_copy file copy)
  cmake_path(GET copy PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  file(REAL_PATH "${file}" file)
  file(COPY_FILE "${file}" "${copy}.partial")
  file(CHMOD "${copy}.partial" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  file(RENAME "${copy}.partial" "${copy}")
endfunction()

# Copies what `library` loads from outside the system's folders, as from a conda environment, into
# `folder`, and their licences into `licenses`. The names stay, so a host that links its own oneTBB
# shares that one with Stoker. `severity` is the kind of message for a licence that is not found.
#
# libstdc++ has a folder to itself: a host's program must look there, since it may have been
# compiled for an older one, but should find nothing else of ours.
function(stoker_bundle library folder licenses severity)
  stoker_loaded_files(files "${library}")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    if(file MATCHES "^(/usr)?/lib(64)?/" OR name MATCHES "^libstoker_")
      continue()
    elseif(name MATCHES "${stoker_cxx_runtime}")
      set(name "cxx/${name}")
    endif()
    stoker_copy("${file}" "${folder}/${name}")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/${name}")
    stoker_copy_licenses("${licenses}" ${severity} "${file}")
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

# Copies all that the built `binaries` load into `package`/lib, but for the C++ runtime, of which a
# process can have only one. The copies get names of their own, or the loader would mix them up with
# the libjpeg or the oneTBB of whichever Python package was imported first.
# `no_jbig` is the library that takes the place of JBIG-KIT.
function(stoker_bundle_wheel patchelf package no_jbig)
  stoker_loaded_files(files ${ARGN})
  set(renames "")
  set(copies "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    if(name MATCHES "${stoker_cxx_runtime}" OR name IN_LIST renames)
      continue()
    endif()
    file(SHA256 "${file}" hash)
    string(SUBSTRING "${hash}" 0 8 hash)
    string(REPLACE ".so" "-stoker-${hash}.so" own_name "${name}")
    if(name MATCHES "^libjbig")
      set(file "${no_jbig}")
      set(own_name libstoker_no_jbig.so)
    endif()
    stoker_copy("${file}" "${package}/lib/${own_name}")
    execute_process(COMMAND "${patchelf}" --set-soname "${own_name}" "${package}/lib/${own_name}"
                    COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND renames --replace-needed "${name}" "${own_name}")
    list(APPEND copies "${package}/lib/${own_name}")
    if(NOT own_name MATCHES "^libstoker_")
      stoker_copy_licenses("${package}/licenses" WARNING "${file}")
    endif()
  endforeach()

  file(GLOB installed "${package}/*.so" "${package}/bin/*" "${package}/lib/libstoker_arrow.so")
  foreach(file IN LISTS installed copies)
    cmake_path(GET file PARENT_PATH folder)
    file(RELATIVE_PATH to_lib "${folder}" "${package}/lib")
    set(rpath "$ORIGIN/${to_lib}")
    if(folder MATCHES "/bin$")
      # In a conda environment, the C++ runtime that Python has is above site-packages.
      string(APPEND rpath ":$ORIGIN/../../../..")
    endif()
    execute_process(COMMAND "${patchelf}" ${renames} "${file}" COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND "${patchelf}" --force-rpath --set-rpath "${rpath}" "${file}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()
