stoker_library(runtime
  SOURCES
    buffer.cpp error.cpp machine.cpp sampler.cpp statistics.cpp trace.cpp
    messages/units.cpp messages/utf8.cpp
    scheduler/arena.cpp scheduler/branch.cpp scheduler/depth_tracer.cpp scheduler/fork.cpp
    scheduler/graph.cpp scheduler/node.cpp scheduler/side_thread.cpp scheduler/stage_tree.cpp
    scheduler/thread_usage.cpp
    stages/blueprint_parts.cpp stages/empty_output_guard.cpp stages/merge_order.cpp
    stages/held_limit.cpp stages/zip_inputs.cpp
    stages/blueprint.cpp stages/epoch_lists.cpp stages/index_stage.cpp stages/shuffle_stage.cpp
    stages/sink_stage.cpp stages/source_order.cpp stages/stream_handle.cpp
    state/batch_position_log.cpp state/expansion_position_log.cpp state/interleave_state.cpp
    state/progress.cpp state/shuffle_position_log.cpp state/state.cpp
  HEADERS
    buffer.h byte_size.h context.h error.h flow.h identity.h live_queue.h machine.h operator.h
    options.h random.h replica_group.h sampler.h source.h sources.h statistics.h stream.h trace.h
    scheduler/chunk.h scheduler/stage.h scheduler/stage_queue.h stages/batch_stage.h
    stages/blueprint.h stages/chain.h stages/empty_output_guard.h stages/epoch_lists.h
    stages/index_stage.h stages/interleave_stage.h stages/live_stage.h stages/map_stage.h
    stages/next_iterator.h stages/operator_stage.h stages/permutation.h stages/prefetch_depth.h
    stages/read_stage.h stages/replica_stage.h stages/share_stage.h stages/shuffle_stage.h
    stages/source_order.h stages/stream_handle.h stages/vector_assembler.h
    combine.h scheduler/branch_plan.h scheduler/upstream.h stages/held_elements.h
    stages/merge_order.h stages/merge_stage.h stages/zip_inputs.h stages/zip_stage.h
    stages/held_limit.h state/merge_position_log.h
    state/batch_position_log.h state/expansion_position_log.h state/interleave_state.h
    state/progress.h state/shuffle_position_log.h state/shuffle_window.h state/state.h)
stoker_as_shipped(stoker_runtime)
target_link_libraries(stoker_runtime PUBLIC Threads::Threads PRIVATE TBB::tbb stoker_boost)

# The file says why.
set_source_files_properties(scheduler/arena.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread
                                                        SKIP_PRECOMPILE_HEADERS ON)

add_subdirectory(queues)
