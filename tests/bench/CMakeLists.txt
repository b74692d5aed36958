# One iteration of each: a benchmark that throws, or whose queue loses a number, fails.
# With more threads than cores, oneTBB's queue can spin for half a minute.
add_test(NAME micro_benchmarks_test
         COMMAND stoker_micro --benchmark_min_time=0 "--benchmark_filter=-queue/tbb/.*:[24]")
set_tests_properties(micro_benchmarks_test PROPERTIES FAIL_REGULAR_EXPRESSION "ERROR OCCURRED")

find_package(Python3 3.11 COMPONENTS Interpreter QUIET)
if(Python3_FOUND)
  add_test(NAME bench_test COMMAND Python3::Interpreter -B -m unittest discover --pattern *_test.py
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_property(TEST bench_test PROPERTY ENVIRONMENT
               "PYTHONPATH=${PROJECT_SOURCE_DIR}/bench:${PROJECT_SOURCE_DIR}"
               "STOKER_BUILD_DIR=${PROJECT_BINARY_DIR}")
endif()
