// The tuning entries in force: those compiled in, then RIFFLE_TUNING's, then load_tuning's.
#include <atomic>
#include <cstdlib>
#include <map>
#include <memory>
#include <new>
#include <utility>

#include "tuning/compiled_in.h"
#include "tuning/hooks.h"
#include "tuning/lock.h"
#include "tuning/tuning_file.h"

namespace riffle::detail {
namespace {

struct Store {
  // By key and then device. A later entry replaces an earlier one.
  std::map<std::pair<std::string, std::string>, TuningEntry> entries;
  Status status;

  void add(const std::vector<TuningEntry>& more) {
    for (const TuningEntry& entry : more) entries[{entry.key, entry.device}] = entry;
  }

  void add_at_start(const std::string& origin, const Result<std::vector<TuningEntry>>& more) {
    add(*more);
    if (!more.ok()) status = {more.status().code(), (origin + ": " + more.status().message()).c_str()};
  }
};

enum class State { unread, empty, filled };
std::atomic<State> state{State::unread};
Store* store = nullptr;  // not deleted at exit: other threads may still be planning

void publish() { state = store->entries.empty() && store->status.ok() ? State::empty : State::filled; }

// Needs the lock. Null while there has never been an entry, so that untuned programs allocate nothing.
Store* started_store() {
  if (state != State::unread) return store;
  const char* path = std::getenv("RIFFLE_TUNING");
  const bool has_path = path != nullptr && *path != '\0';
  if (!has_path && compiled_in_tuning().empty()) {
    state = State::empty;
    return nullptr;
  }
  auto fresh = std::make_unique<Store>();
  if (!compiled_in_tuning().empty()) {
    fresh->add_at_start("RIFFLE_TUNING_FILE", parse_tuning(compiled_in_tuning(), "compiled-in"));
  }
  if (has_path) fresh->add_at_start("RIFFLE_TUNING", read_tuning(path));
  store = fresh.release();
  publish();
  return store;
}

TuningMatch match_of(const TuningEntry& entry) {
  TuningMatch match;
  match.choice = resolved(entry.choice);
  match.found = match.choice.variant != nullptr;
  match.note = "entry " + entry.place;
  if (!match.found) match.note += " skipped: this build lacks the kernel " + entry.choice.kernel;
  return match;
}

}  // namespace

bool has_tuning() {
  if (state.load(std::memory_order_relaxed) == State::unread) {
    const TuningLock lock;
    started_store();
  }
  return state.load(std::memory_order_relaxed) == State::filled;
}

TuningMatch find_tuning(const std::string& device_key, const std::string& tuning_key) {
  const std::string key = tuning_name(tuning_key);
  const std::string device = tuning_name(device_key);
  const TuningLock lock;
  TuningMatch match;
  if (started_store() == nullptr) return match;
  match.status = store->status;
  if (!match.status.ok()) return match;

  const auto own = store->entries.find({key, device});
  if (own != store->entries.end()) return match_of(own->second);
  const auto other = store->entries.lower_bound({key, ""});
  if (other != store->entries.end() && other->second.key == key) {
    match.note = "entry " + other->second.place + " skipped: it is for the device " + other->second.device +
                 ", and this is " + device;
  }
  return match;
}

}  // namespace riffle::detail

namespace riffle {

Status load_tuning(const char* path) noexcept try {
  if (path == nullptr) return {Code::invalid_argument, "load_tuning: the path is null"};
  const auto entries = detail::read_tuning(path);
  if (!entries.ok()) return entries.status();
  const detail::TuningLock lock;
  // Built aside, so that a failed allocation changes nothing.
  const detail::Store* old = detail::started_store();
  auto fresh = std::make_unique<detail::Store>(old == nullptr ? detail::Store{} : *old);
  fresh->add(*entries);
  delete std::exchange(detail::store, fresh.release());
  detail::publish();
  return {};
} catch (const std::bad_alloc&) {
  return {Code::out_of_memory, "load_tuning: out of memory"};
}

void clear_tuning() noexcept {
  const detail::TuningLock lock;
  delete std::exchange(detail::store, nullptr);
  detail::state = detail::State::empty;
}

}  // namespace riffle
