#pragma once

// For a plain loop over tokens, which wider registers make twice as fast. The choice is made as the
// library is loaded, which is too early for ThreadSanitizer.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define STOKER_WIDE_REGISTERS [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define STOKER_WIDE_REGISTERS
#endif
