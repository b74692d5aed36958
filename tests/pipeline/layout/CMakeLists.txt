stoker_test(layout_test SOURCES class_folders_test.cpp labels_test.cpp shards_test.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)
