# `./run generate` runs it, and a test has it check that what it wrote is not stale.
add_executable(generate_options generate_options.cpp)
stoker_target(generate_options)
target_link_libraries(generate_options PRIVATE stoker::pipeline fmt::fmt)
add_test(NAME generated_files COMMAND generate_options "${PROJECT_SOURCE_DIR}" --check)
