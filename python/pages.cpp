#include "pages.h"

#include <sys/mman.h>

#include "arrays/library.h"
#include "cpu/threads.h"
#include "operators/nest.h"

namespace riffle::python {
namespace {

// From this size glibc always maps new pages. A smaller array is often memory that has been touched before.
constexpr int64_t kAlwaysFreshBytes = 32 << 20;

// Only advice: it fails where the kernel has no huge pages, and the call then goes on without them.
void ask_for_huge_pages([[maybe_unused]] char* data, [[maybe_unused]] int64_t bytes) {
#if defined(MADV_HUGEPAGE)
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const uintptr_t skipped = -reinterpret_cast<uintptr_t>(data) % page;
  madvise(data + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

// A transposition's threads all write to every page. If several fault on one huge page at once, each clears
// a page of its own, and all but one throw theirs away. So each page is first touched by one thread, which
// makes a transposition of 64 MB up to twice as fast on 16 cores of Emerald Rapids.
void touch_each_huge_page(char* data, int64_t bytes, const Cpu& cpu) {
  const int64_t pages = detail::divide_up(bytes, kHugePageBytes);
  detail::cpu::share_out(pages, detail::cpu::thread_count(pages, bytes, 0, cpu), cpu,
                         [&](int64_t first, int64_t last) {
                           for (int64_t page = first; page < last; ++page)
                             static_cast<volatile char*>(data)[page * kHugePageBytes] = 0;
                           return true;
                         });
}

}  // namespace

void prepare_pages(const Array& array, const Threads& threads) {
  const int64_t bytes = array.bytes();
  if (array.gpu != kHost || bytes < kHugePageArrayBytes) return;
  without_gil([&] {
    if (!array.library->asks_for_huge_pages()) ask_for_huge_pages(array.data, bytes);
    if (threads.cpu.threads != 1 && bytes >= kAlwaysFreshBytes)
      touch_each_huge_page(array.data, bytes, threads.cpu);
    return true;
  });
}

}  // namespace riffle::python
