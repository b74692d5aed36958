#pragma once

/* Stoker's interface for C, and for the languages that can call it. Link stoker::c.
 *
 * Later releases only add to it, and a program that was linked against one runs with all that
 * follow. No exception crosses it, and a null argument is an error, or ignored where there is no
 * status. Any thread may call any function, but nothing may be used once it has been destroyed.
 *
 * Without CMake, take pkg-config's stoker-c, or load libstoker_c.so.1. The package includes
 * dlpack.h, and your own copy may come first.
 *
 * A process has only one libstdc++. To dlopen a package from `./run build` in a host that has
 * loaded an older one, put lib/stoker/cxx/libstdc++.so.6 in LD_PRELOAD, or build Stoker from the
 * system's packages. */

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stddef.h>

#include "stoker/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the functions that can fail return. Every negative number is an error, and later releases
 * may add some. */
enum {
  STOKER_OK = 0,
  STOKER_END = 1,     /* There is no more data. */
  STOKER_NOT_YET = 2, /* The time ran out, and nothing is lost. */
  STOKER_ERROR = -1,
  STOKER_CONFIG_ERROR = -2,   /* The flags or the arguments cannot work. */
  STOKER_STATE_MISMATCH = -3, /* The state belongs to other data or other order settings. */
  STOKER_DATA_ERROR = -4,     /* A record, or a state, is damaged. */
  STOKER_CANCELLED = -5,
  STOKER_OUT_OF_MEMORY = -6
};

typedef struct stoker_pipeline stoker_pipeline;
typedef struct stoker_batch stoker_batch;

/* "0.2.0" */
const char* stoker_version(void);

/* The message of the calling thread's last error, or "". It is valid until the thread's next one.
 * In Go, put a call and this one between runtime.LockOSThread and runtime.UnlockOSThread. */
const char* stoker_last_error(void);

/* Starts a pipeline. `flags` are `count` of the command line's input flags, such as "--data=photos"
 * and "--batch_size=64". "--config=FILE" works too. A worker must pass --worker_replicas and
 * --task, since this interface does not read them from the environment. */
int stoker_pipeline_create(const char* const* flags, size_t count, stoker_pipeline** pipeline);

/* Waits for the next batch for up to `timeout_seconds`, or without limit if that is negative.
 * `*batch` is null unless the status is STOKER_OK. An error comes at its place in the order, and
 * again from every later call. */
int stoker_pipeline_next(stoker_pipeline* pipeline, double timeout_seconds, stoker_batch** batch);

/* The position just after the last batch that was delivered, as ASCII text for stoker_text_free.
 * It is what `stoker dump --save_state` writes. The pipeline keeps running. */
int stoker_pipeline_save(stoker_pipeline* pipeline, char** state);

/* Goes on from a saved position, also after an error or a cancellation. If it fails, the pipeline
 * stays as it was. If not, calls that were waiting in stoker_pipeline_next are cancelled. */
int stoker_pipeline_restore(stoker_pipeline* pipeline, const char* state);

/* The totals since the pipeline started or was restored, as a JSON object for stoker_text_free.
 * Among its keys are `delivered`, `skipped`, the first 100 `skipped_records`,
 * `consumer_wait_seconds` and `stages`. */
int stoker_pipeline_statistics(stoker_pipeline* pipeline, char** json);

/* Stops the work without waiting for it. stoker_pipeline_next then gives STOKER_CANCELLED. */
void stoker_pipeline_cancel(stoker_pipeline* pipeline);

/* Stops the work and waits for it. Batches and tensors stay valid. */
void stoker_pipeline_destroy(stoker_pipeline* pipeline);

/* A worker's share of a run's last batch can have no rows. */
size_t stoker_batch_rows(const stoker_batch* batch);

/* The name of field number `index`, valid as long as the batch, or null beyond the last. */
const char* stoker_batch_field(const stoker_batch* batch, size_t index);

/* A view of one field: dense, row-major, on the CPU, and writable. It keeps its memory alive, even
 * without the batch, until you or the framework that you hand it to calls its `deleter`. Any
 * thread may do that. */
int stoker_batch_tensor(const stoker_batch* batch, const char* field, DLManagedTensor** tensor);

/* The same as a tensor of DLPack 1.0, with no flag set. To look into it takes a dlpack.h that has
 * the structure. */
struct DLManagedTensorVersioned;
int stoker_batch_tensor_versioned(const stoker_batch* batch, const char* field,
                                  struct DLManagedTensorVersioned** tensor);

void stoker_batch_release(stoker_batch* batch);

void stoker_text_free(char* text);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
