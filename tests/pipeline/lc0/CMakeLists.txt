stoker_test(lc0_test SOURCES files_test.cpp network_test.cpp sampling_test.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)
target_compile_definitions(lc0_test PRIVATE STOKER_PROGRAM="$<TARGET_FILE:stoker>")
add_dependencies(lc0_test stoker)
