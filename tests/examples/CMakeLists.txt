if(TARGET stoker_libtorch)
  set(TORCH_LIBRARIES stoker_libtorch)
endif()
set(CMAKE_CXX_FLAGS_RELEASE -O0) # Optimising them only lengthens the build.
add_subdirectory("${PROJECT_SOURCE_DIR}/examples" "${PROJECT_BINARY_DIR}/examples")

foreach(name queues custom_stages custom_format self_play from_c libtorch_loop clones)
  if(TARGET ${name})
    add_test(NAME example_${name}_test
             COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/examples_test.sh" ${name} $<TARGET_FILE:${name}>)
    set_tests_properties(example_${name}_test PROPERTIES TIMEOUT 120)
  endif()
endforeach()
