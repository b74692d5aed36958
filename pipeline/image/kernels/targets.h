#pragma once

// Comes before Highway's headers, to choose the instruction sets that the kernels are built for.
// They keep vectors in arrays, which the scalable instruction sets do not allow. Such an array
// needs `{}`: its implicit constructor is built for no instruction set, and GCC refuses that on
// Arm.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
