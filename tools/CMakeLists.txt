# The tools need no libtorch, and are part of libstoker_pipeline.
stoker_pipeline_sources(measuring
  bench/benchmark.cpp bench/statistics_json.cpp
  doctor/built_with.cpp
  inspect/inspect.cpp inspect/record_findings.cpp inspect/target_findings.cpp
  trace/trace_file.cpp trace/trace_json.cpp
  tune/decoding_share.cpp tune/tuning.cpp tune/tuning_search.cpp tune/verdict.cpp)
stoker_pipeline_sources(writing
  convert/compressed_file.cpp convert/convert.cpp convert/entries.cpp convert/output_folder.cpp
  convert/spool.cpp convert/transcode.cpp
  summary/batches.cpp summary/event_file.cpp summary/messages.cpp summary/projector.cpp
  summary/reader.cpp summary/writer.cpp)
stoker_pipeline_sources(checking
  doctor/problems.cpp doctor/subprocess.cpp doctor/survey.cpp
  dump/npy_dump.cpp
  predict/likeliest.cpp)
stoker_pipeline_sources(reporting
  wording.cpp
  report/chart.cpp report/html.cpp report/page.cpp report/pipeline_picture.cpp
  runs/deletion.cpp runs/run_files.cpp runs/runs.cpp)
target_link_libraries(stoker_pipeline PRIVATE ZLIB::ZLIB)

stoker_install_headers(tools
  doctor/problems.h doctor/survey.h dump/npy_dump.h inspect/inspect.h predict/likeliest.h report/page.h
  runs/deletion.h runs/runs.h summary/reader.h trace/trace_file.h trace/trace_json.h)
