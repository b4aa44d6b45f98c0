// How many cores this process may keep busy.
#pragma once

namespace riffle::detail::cpu {

// Those in the calling thread's affinity mask, and no more than the quota pays for.
int usable_cores();

// The least CPU quota of a process's control group and its parents, in whole cores; INT_MAX if there is none.
// `membership` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup.
int quota_cores(const char* membership, const char* root);

}  // namespace riffle::detail::cpu
