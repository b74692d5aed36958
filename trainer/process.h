#pragma once

namespace stoker {

/// Changes settings of the whole process to suit training, which the library never does unasked:
///
/// - malloc and libtorch keep freed memory, so a step does not fault its activations in afresh.
/// - OpenMP's threads sleep soon after their work, and so leave their cores to the pipeline.
/// - Threads that are not clones run libtorch on one core.
/// - cuDNN times its algorithms on each layer's first training batch, and keeps the fastest.
///
/// Call it at the start of `main`, before there is another thread or any use of libtorch.
///
/// Evaluation's algorithms are not timed, since each validation would pay for that again.
void tune_process_for_training();

/// Makes a GPU give the same bits each time, as the CPU always does, at some cost in speed. An
/// operation that has no such kernel then throws. Call it after `tune_process_for_training`, and
/// like that before there is another thread.
void use_deterministic_kernels(bool wanted = true);

}  // namespace stoker
