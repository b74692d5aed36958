stoker_test(queues_test SOURCES kinds_test.cpp model_test.cpp waiting_test.cpp ../../support/watchdog.cpp
            LIBRARIES stoker::runtime rapidcheck)
