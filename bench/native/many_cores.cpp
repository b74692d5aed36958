// Preloaded, it makes a program believe that it may use $STOKER_PRETENDED_CORES cores. Its threads
// then take the memory that they would on such a machine, though not its time.

#include <cstdlib>
#include <cstring>
#include <string>

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

namespace {

int cores() {
  const char* given = std::getenv("STOKER_PRETENDED_CORES");
  return given != nullptr ? std::stoi(given) : 1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, google-runtime-int): glibc's.
extern "C" long sysconf(int name) noexcept {
  if (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) return cores();
  return reinterpret_cast<long (*)(int)>(dlsym(RTLD_NEXT, "sysconf"))(name);
}

extern "C" int sched_getaffinity(pid_t /*process*/, std::size_t size, cpu_set_t* mask) noexcept {
  std::memset(mask, 0, size);
  for (int core = 0; core < cores(); ++core) CPU_SET_S(core, size, mask);
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, google-runtime-int)
