# The install component gpu_kit: all that the kit's own build cannot make on the GPU machine. It has
# the layout of an installation, and nothing in it depends on libtorch, CUDA or MPI.

find_path(STOKER_KIT_INCLUDE_DIR fmt/format.h)
# CMakeLists.txt in this folder makes a target of each of these.
set(headers fmt gmock gtest nlohmann)
set(test_libraries "")
foreach(target GTest::gtest GTest::gtest_main GTest::gmock)
  list(APPEND test_libraries "$<TARGET_FILE:${target}>")
endforeach()

install(CODE "
  set(headers [[${headers}]])
  set(include_dir [[${STOKER_KIT_INCLUDE_DIR}]])
  set(test_libraries [[${test_libraries}]])
  set(pipeline [[$<TARGET_FILE:stoker_pipeline>]])
  set(runtime [[$<TARGET_FILE:stoker_runtime>]])
  set(program [[$<TARGET_FILE:stoker>]])
  set(strip [[${CMAKE_STRIP}]])
  include([[${PROJECT_SOURCE_DIR}/cmake/StokerInstall.cmake]])
  include([[${CMAKE_CURRENT_LIST_DIR}/install_prebuilt.cmake]])"
  COMPONENT gpu_kit EXCLUDE_FROM_ALL)
