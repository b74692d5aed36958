stoker_test(pipeline_test SOURCES batches_test.cpp division_test.cpp formats_test.cpp index_test.cpp
  memory_test.cpp
  LIBRARIES stoker::pipeline nlohmann_json::nlohmann_json PkgConfig::zstd ZLIB::ZLIB rapidcheck)
stoker_property_cases(pipeline_test 60)

stoker_test(combining_test SOURCES combining_test.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB rapidcheck)
stoker_property_cases(combining_test 30)

stoker_test(mixing_test SOURCES mixing_test.cpp LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)

stoker_test(watching_test SOURCES picture_test.cpp summary_test.cpp trace_test.cpp LIBRARIES stoker::pipeline)

stoker_test(tuning_test SOURCES tuning_test.cpp LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)
# Its verdicts are about where the time goes, so it has the cores to itself.
set_tests_properties(tuning_test PROPERTIES RUN_SERIAL ON)

stoker_test(features_test SOURCES all_bad_test.cpp allocator_test.cpp features_test.cpp
  npy_images_test.cpp ordering_test.cpp webdataset_test.cpp
  LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)

add_subdirectory(cache)
add_subdirectory(convert)
add_subdirectory(io)
add_subdirectory(lc0)
add_subdirectory(samples)
if(STOKER_BUILD_ARROW)
  add_subdirectory(tables)
endif()
# What these test has one thread.
if(NOT STOKER_SANITIZE MATCHES thread)
  add_subdirectory(image)
  add_subdirectory(layout)
  stoker_test(input_test SOURCES holdout_test.cpp options_test.cpp raw_pixels_test.cpp
    LIBRARIES stoker::pipeline PkgConfig::zstd ZLIB::ZLIB)
endif()
