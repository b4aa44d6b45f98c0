#include "cpu/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <string_view>

#include "cpu/system_file.h"

namespace riffle::detail::cpu {
namespace {

constexpr int kPathBytes = 1024;

// Of one group. Version 1 of control groups has a tree for each controller, and version 2 one for all.
int own_quota(const char* root, bool version_1, std::string_view group) {
  const auto read = [&](const char* name) {
    char path[kPathBytes];
    (void)std::snprintf(path, sizeof path, "%s%s%.*s/%s", root, version_1 ? "/cpu" : "",
                        static_cast<int>(group.size()), group.data(), name);
    return read_numbers(path);
  };
  const auto [quota, period] =
      version_1 ? Numbers{read("cpu.cfs_quota_us").first, read("cpu.cfs_period_us").first} : read("cpu.max");
  if (quota == 0 || period == 0) return INT_MAX;
  return static_cast<int>(std::min<uint64_t>(INT_MAX, (quota + period - 1) / period));
}

// Up to the root, which in a container is often all that can be seen.
int inherited_quota(const char* root, bool version_1, std::string_view group) {
  int least = own_quota(root, version_1, "");
  for (; group.size() > 1 && group[0] == '/'; group = group.substr(0, group.rfind('/')))
    least = std::min(least, own_quota(root, version_1, group));
  return least;
}

bool lists_cpu(std::string_view controllers) {
  for (size_t start = 0; start <= controllers.size();) {
    const size_t end = std::min(controllers.find(',', start), controllers.size());
    if (controllers.substr(start, end - start) == "cpu") return true;
    start = end + 1;
  }
  return false;
}

}  // namespace

int quota_cores(const char* membership, const char* root) {
  int least = std::min(own_quota(root, false, ""), own_quota(root, true, ""));
  std::FILE* file = std::fopen(membership, "re");
  if (file == nullptr) return least;
  // Each line is "number:controllers:group", and that of version 2 has no controllers.
  for (char text[kPathBytes]; std::fgets(text, sizeof text, file) != nullptr;) {
    const std::string_view line(text, std::strcspn(text, "\n"));
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (controllers.empty() || lists_cpu(controllers))
      least = std::min(least, inherited_quota(root, !controllers.empty(), line.substr(second + 1)));
  }
  (void)std::fclose(file);
  return least;
}

int usable_cores() {
#if defined(__linux__)
  static const int quota = quota_cores("/proc/self/cgroup", "/sys/fs/cgroup");
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return std::min(quota, CPU_COUNT(&allowed));
#endif
  return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)));
}

}  // namespace riffle::detail::cpu
