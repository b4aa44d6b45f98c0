#include "cpu/machine.h"

#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif
#include <unistd.h>

#include "cpu/system_file.h"
#include "operators/error.h"

namespace riffle::detail::cpu {
namespace {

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

// Older compilers have no name for it.
bool has_fp16() {
  constexpr unsigned kFp16 = 1U << 23;
  unsigned r[4] = {};
  return __get_cpuid_count(7, 0, &r[0], &r[1], &r[2], &r[3]) != 0 && (r[3] & kFp16) != 0;
}

Maker maker() { return __builtin_cpu_is("intel") ? Maker::intel : Maker::amd; }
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
bool has_fp16() { return false; }

Maker maker() { return Maker::other; }
#endif

// Linux gives the cache that this core shares, in KiB. On AMD's processors sysconf may add up all the
// socket's, so it serves only where a sandbox hides those files. The first level's data has the index 0.
int64_t cache_bytes(int level, int64_t usual) {
  char path[64];
  (void)std::snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/size",
                      level == 1 ? 0 : level);
  if (const uint64_t kibibytes = read_numbers(path).first; kibibytes > 0)
    return static_cast<int64_t>(kibibytes) << 10;
#if defined(_SC_LEVEL3_CACHE_SIZE)
  constexpr int kNames[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
  if (const int64_t bytes = sysconf(kNames[level - 1]); bytes > 0) return bytes;
#endif
  return usual;
}

struct Detected {
  Machine machine;
  Status status;
};

Detected detect() {
  Machine m{maker(),
            kLowest,
            supported_level(),
            permutes_bytes(),
            cache_bytes(1, 32 << 10),
            cache_bytes(2, 512 << 10),
            cache_bytes(3, 8 << 20),
            has_fp16()};
  const char* cap = std::getenv("RIFFLE_MAX_ISA");
  if (cap == nullptr || *cap == '\0') return {m, {}};
  // The other architecture's names are accepted, so that one environment serves a mixed fleet.
  for (int level = 0; level <= static_cast<int>(Target::neon_f16); ++level) {
    const auto target = static_cast<Target>(level);
    if (strcasecmp(cap, name_of(target)) != 0) continue;
    if (target <= kHighest) m.highest = std::min(m.highest, std::max(target, kLowest));
    return {m, {}};
  }
  return {m, invalid("RIFFLE_MAX_ISA is '%.40s'; expected baseline, avx2, avx512, neon or neon-f16", cap)};
}

const Detected& detected() {
  static const Detected once = detect();
  return once;
}

}  // namespace

const Machine& this_machine() { return detected().machine; }
const Status& machine_status() { return detected().status; }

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
#else
std::string processor_name() {
  char name[32];
  const uint64_t id = read_numbers("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1").first;
  (void)std::snprintf(name, sizeof name, "aarch64 %x", static_cast<unsigned>(id));
  return name;
}
#endif

}  // namespace riffle::detail::cpu
