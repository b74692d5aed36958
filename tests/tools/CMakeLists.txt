stoker_test(tools_test SOURCES doctor_test.cpp dump_test.cpp likeliest_test.cpp runs_test.cpp
  LIBRARIES stoker::pipeline)
