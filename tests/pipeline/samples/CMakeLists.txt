stoker_test(samples_test
  SOURCES operations_test.cpp roles_test.cpp sampling_test.cpp types_test.cpp zip_test.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB rapidcheck)
stoker_property_cases(samples_test 30)
