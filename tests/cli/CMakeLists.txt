stoker_test(cli_test SOURCES commands_test.cpp doctor_test.cpp image_flags_test.cpp
  layout_test.cpp outputs_test.cpp runs_test.cpp
  LIBRARIES stoker_cli PkgConfig::zstd ZLIB::ZLIB)
target_compile_definitions(cli_test PRIVATE STOKER_PROGRAM="$<TARGET_FILE:stoker>")
add_dependencies(cli_test stoker)
