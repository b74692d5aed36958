stoker_test(layout_test SOURCES annotated_test.cpp class_folders_test.cpp labels_test.cpp shards_test.cpp
  LIBRARIES stoker::pipeline fmt::fmt PkgConfig::zstd ZLIB::ZLIB)
