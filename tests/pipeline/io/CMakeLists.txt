stoker_test(io_test
  SOURCES byte_reader_test.cpp cancelling_test.cpp command_text_test.cpp content_sample_test.cpp
          file_system_test.cpp headers_test.cpp patterns_test.cpp remote_records_test.cpp
          remote_test.cpp tar_test.cpp text_test.cpp ../../support/watchdog.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)
target_include_directories(io_test SYSTEM PRIVATE "${STOKER_CURL_INCLUDE_DIR}")
