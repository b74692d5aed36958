stoker_test(tables_test
  SOURCES columnar_test.cpp csv_test.cpp json_lines_test.cpp label_tables_test.cpp packing_test.cpp
          token_files_test.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)
add_dependencies(tables_test stoker_modules)
