#include "cpu/processor.h"

#include <sched.h>
#include <strings.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

#include "operators/error.h"

namespace riffle::detail::cpu {
namespace {

// The numbers at the start of a small file; 0 where there is none.
struct Numbers {
  uint64_t first = 0, second = 0;
};
Numbers read_numbers(const char* path) {
  char text[64] = {};
  if (std::FILE* file = std::fopen(path, "re")) {
    if (std::fgets(text, sizeof text, file) == nullptr) text[0] = '\0';
    (void)std::fclose(file);
  }
  char* rest = nullptr;
  const uint64_t first = text[0] == '-' ? 0 : std::strtoull(text, &rest, 0);
  return {first, first == 0 ? 0 : std::strtoull(rest, nullptr, 0)};
}

#if defined(__x86_64__)
constexpr Target kLowest = Target::baseline;
constexpr Target kHighest = Target::avx512;

// The compiler's test also asks whether the OS saves the registers.
Target supported_level() {
  __builtin_cpu_init();
  unsigned r[4] = {};
  const bool f16c = __get_cpuid(1, &r[0], &r[1], &r[2], &r[3]) != 0 && (r[2] & bit_F16C) != 0;
  // Halide's AVX2 target is Haswell, which also has the BMI instructions.
  if (!(f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi2"))) {
    return Target::baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
  return avx512 ? Target::avx512 : Target::avx2;
}

bool permutes_bytes() { return __builtin_cpu_supports("avx512vbmi") != 0; }
#else
constexpr Target kLowest = Target::neon;
constexpr Target kHighest = Target::neon_f16;

Target supported_level() {
#if defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0 ? Target::neon_f16 : Target::neon;
#else
  return Target::neon_f16;  // every 64-bit Apple processor since the A11
#endif
}

bool permutes_bytes() { return false; }
#endif

int64_t last_level_cache() {
#if defined(__x86_64__)
  // A Xeon's is large, but all the socket's cores share it, and one core writes to it no faster than past it.
  if (supported_level() == Target::avx512 && __builtin_cpu_is("intel")) return int64_t{15} << 20;
#endif
  // Linux gives the cache that this core shares, in KiB. On AMD's processors sysconf may add up all the
  // socket's.
  const uint64_t kibibytes = read_numbers("/sys/devices/system/cpu/cpu0/cache/index3/size").first;
  if (kibibytes > 0) return static_cast<int64_t>(kibibytes) << 10;
#if defined(_SC_LEVEL3_CACHE_SIZE)
  if (const int64_t bytes = sysconf(_SC_LEVEL3_CACHE_SIZE); bytes > 0) return bytes;
#endif
  return int64_t{8} << 20;
}

Processor detect() {
  Processor p{kLowest, supported_level(), last_level_cache(), permutes_bytes(), {}};
  const char* cap = std::getenv("RIFFLE_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return p;
  // The other architecture's names are accepted, so that one environment serves a mixed fleet.
  for (int level = 0; level <= static_cast<int>(Target::neon_f16); ++level) {
    const auto target = static_cast<Target>(level);
    if (strcasecmp(cap, name_of(target)) != 0) continue;
    if (target <= kHighest) p.highest = std::min(p.highest, std::max(target, kLowest));
    return p;
  }
  p.status = invalid("RIFFLE_MAX_ISA is '%.40s'; expected baseline, avx2, avx512, neon or neon-f16", cap);
  return p;
}

[[maybe_unused]] int quota_cores() {
  Numbers quota = read_numbers("/sys/fs/cgroup/cpu.max");
  if (quota.first == 0) {
    quota = {read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").first,
             read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us").first};
  }
  return quota.first == 0 || quota.second == 0
             ? INT_MAX
             : static_cast<int>((quota.first + quota.second - 1) / quota.second);
}

}  // namespace

const Processor& processor() {
  static const Processor detected = detect();
  return detected;
}

int usable_cores() {
#if defined(__linux__)
  static const int quota = quota_cores();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return std::min(quota, CPU_COUNT(&allowed));
#endif
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

#if defined(__x86_64__)
std::string processor_name() {
  unsigned words[13] = {};
  for (size_t leaf = 0; leaf < 3; ++leaf) {
    unsigned* w = words + 4 * leaf;
    __get_cpuid(0x80000002 + leaf, &w[0], &w[1], &w[2], &w[3]);
  }
  std::string name(reinterpret_cast<const char*>(words));
  name.erase(name.find_last_not_of(' ') + 1);
  name.erase(0, name.find_first_not_of(' '));
  // A virtual machine may give several generations one name.
  __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]);
  char signature[16];
  (void)std::snprintf(signature, sizeof signature, " %x", words[0] >> 4);
  return name + signature;
}

uint64_t ExactArithmetic::read() { return _mm_getcsr(); }
void ExactArithmetic::write(uint64_t control) { _mm_setcsr(static_cast<unsigned>(control)); }
#else
std::string processor_name() {
  char name[32];
  const uint64_t id = read_numbers("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1").first;
  (void)std::snprintf(name, sizeof name, "aarch64 %x", static_cast<unsigned>(id));
  return name;
}

uint64_t ExactArithmetic::read() {
  uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}
void ExactArithmetic::write(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control)); }
#endif

}  // namespace riffle::detail::cpu
