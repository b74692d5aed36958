# Runs while the component gpu_kit is installed. prebuilt.cmake sets the variables.

stoker_installed(kit .)
set(licenses "${kit}/licenses")

stoker_bundle("${program}" "${kit}/lib/stoker" "${licenses}" FATAL_ERROR)
if(NOT EXISTS "${kit}/lib/stoker/cxx/libstdc++.so.6")
  message(FATAL_ERROR "${program} was built with the system's compiler, so it would not run on other "
                      "distributions. Make the kit with `./run gpu-kit`, which uses conda-forge's.")
endif()
# Nine tenths of these files are for debuggers.
file(GLOB cxx_runtime "${kit}/lib/stoker/cxx/*")
execute_process(COMMAND "${strip}" --strip-unneeded ${cxx_runtime} COMMAND_ERROR_IS_FATAL ANY)

# The new RPATHs name no folder of this machine.
file(INSTALL "${pipeline}" "${runtime}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" MESSAGE_NEVER)
foreach(library pipeline runtime)
  file(RPATH_SET FILE "${kit}/lib/libstoker_${library}.so"
       NEW_RPATH "$ORIGIN:$ORIGIN/stoker:$ORIGIN/stoker/cxx")
endforeach()
file(INSTALL "${program}" DESTINATION "${CMAKE_INSTALL_PREFIX}/bin" USE_SOURCE_PERMISSIONS MESSAGE_NEVER)
file(RPATH_SET FILE "${kit}/bin/stoker"
     NEW_RPATH "$ORIGIN/../lib:$ORIGIN/../lib/stoker:$ORIGIN/../lib/stoker/cxx")
file(GLOB ours "${kit}/lib/libstoker_*.so" "${kit}/bin/stoker")
execute_process(COMMAND "${strip}" --strip-unneeded ${ours} COMMAND_ERROR_IS_FATAL ANY)

foreach(library IN LISTS test_libraries)
  cmake_path(GET library FILENAME name)
  stoker_copy("${library}" "${kit}/lib/stoker/${name}")
  stoker_copy_licenses("${licenses}" FATAL_ERROR "${library}")
endforeach()

foreach(header IN LISTS headers)
  file(COPY "${include_dir}/${header}" DESTINATION "${kit}/include")
endforeach()
stoker_copy_licenses("${licenses}" FATAL_ERROR "${include_dir}/nlohmann/json.hpp")
