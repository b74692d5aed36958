stoker_test(runtime_test
  SOURCES basics_test.cpp combine_test.cpp designs.cpp failures_test.cpp flow_test.cpp
          guarantees_test.cpp off_lock_test.cpp scheduling_test.cpp shared_cores_test.cpp
          ../support/watchdog.cpp
  LIBRARIES stoker::runtime TBB::tbb rapidcheck)
stoker_property_cases(runtime_test 100)

add_subdirectory(queues)
