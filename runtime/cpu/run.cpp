#include "cpu/run.h"

#include <cstddef>
#include <cstring>

#include "cpu/block/kernel.h"
#include "cpu/prefetcher.h"
#include "cpu/stage.h"
#include "cpu/sums.h"
#include "cpu/threads.h"
#include "kernels/arguments.h"
#include "operators/error.h"
#include "planning/default_arithmetic.h"

namespace riffle::detail::cpu {
namespace {

// A task's scratch memory. Each is null if the program needs none.
struct Scratch {
  char* stage = nullptr;
  char* slopes = nullptr;
  PartialLines* partial = nullptr;
  Sums* sums = nullptr;
};

// Calls a program's kernel.
class Caller {
 public:
  Caller(const Program& program, const Arguments& arguments, const Scratch& scratch)
      : p_(program),
        scratch_(scratch),
        width_(p_.variant().width),
        arithmetic_(p_.computes),
        kernel_(p_.variant(), scalars_, p_.table()) {
    scalars_[kOption] = p_.choice.store == kPrefetched ? kPrefetchingStores : kPlainStores;
    for (int operand = 0; operand < p_.operands; ++operand) {
      scalars_[kFirstBase + operand] = p_.base[operand];
      kernel_.set_extent(operand, p_.span[operand]);
    }
    if (p_.variant().other_ways != OtherWays::none) add_other_ways(arguments);
  }

  void enter(const Strip& strip) {
    for (int operand = 0; operand < p_.operands; ++operand)
      kernel_.set_host(operand, strip.at[operand] - p_.base[operand] * width_);
    if (p_.variant().other_ways == OtherWays::second_input)
      kernel_.set_host(kSecondInput, second_input_ + (strip.at[kIn] - first_input_ - p_.base[kIn] * width_));
    if (p_.staged) kernel_.set_host(kOut, scratch_.stage);
    if (p_.choice.store == kStreamedCells)
      scalars_[kOption] = starts_line(strip.at[kOut]) ? kStreamingStores : kPlainStores;
    if (p_.slope_copy.count != 0) kernel_.set_host(kSlope, copy_slopes(strip));
    if (scratch_.sums != nullptr) kernel_.set_host(kSums, scratch_.sums->accumulators());
  }

  // Each cell then prefetches what lies so many bytes further on in that tensor. With 0, it does not.
  void look_ahead(Operand side, int64_t bytes) {
    scalars_[first_ahead_scalar(p_.variant()) + side] = ahead_scalar(bytes);
  }

  // Each cell of `strip` then prefetches its place in `next`, or in backward one that is nearer.
  void look_ahead(const Strip& strip, const Strip& next) {
    if (p_.backward()) {
      look_ahead(kIn, p_.in_ahead);
      look_ahead(kGradAhead, p_.grad_ahead);
      return;
    }
    look_ahead(kIn, next.at[kIn] - strip.at[kIn]);
    if (p_.prefetches_output() && !p_.staged) look_ahead(kOut, next.at[kOut] - strip.at[kOut]);
  }

  // On a burst of the strip that was entered last.
  void call(const Strip& strip, const Burst& burst) {
    if (p_.variant().family == Family::block) return call_block(strip, burst);
    if (p_.choice.store == kCopied) return copy_rows(strip, burst);
    for (int axis = 0; axis < kAxes; ++axis) {
      scalars_[kFirstStart + axis] = burst.start[axis];
      scalars_[kFirstExtent + axis] = burst.extent[axis];
    }
    if (p_.staged) scalars_[kFirstBase + kOut] = -place_in_stage(burst);
    sound_ &= kernel_.call();
  }

  void call_whole(const Strip& strip) {
    enter(strip);
    call(strip, {{}, {strip.extent[kX], strip.extent[kY], strip.extent[kZ]}, 0});
  }

  bool sound() const { return sound_; }

 private:
  void add_other_ways(const Arguments& arguments) {
    std::copy_n(p_.padding_scalars, kPaddingScalars, scalars_ + first_formula_scalar(p_.variant()));
    kernel_.set_extent(kSecondInput, p_.span[kIn]);
    first_input_ = static_cast<const char*>(arguments.memory[kIn].handle());
    second_input_ = static_cast<const char*>(arguments.memory[kSecondInput].handle());
  }

  // Where the table puts a burst's first point, which has to be the stage's.
  int32_t place_in_stage(const Burst& burst) const {
    return burst.start[kX] + burst.start[kY] * p_.stage_stride[kY] + burst.start[kZ] * p_.stage_stride[kZ];
  }

  const char* copy_slopes(const Strip& strip) {
    if (strip.at[kSlope] != copied_ || strip.extent[kX] > copied_size_) {
      copied_ = strip.at[kSlope];
      copied_size_ = strip.extent[kX];
      p_.slope_copy.fill(scratch_.slopes, copied_, copied_size_, p_.variant());
    }
    return scratch_.slopes;
  }

  void call_block(const Strip& strip, const Burst& burst) const {
    const ptrdiff_t y = burst.start[kY];
    const int32_t first_z = burst.start[kZ];
    move_blocks(p_.block.pattern, p_.variant().cell[kX],
                {strip.at[kIn] + y * p_.block.pattern.in_step,
                 p_.staged ? scratch_.stage : strip.at[kOut] + y * p_.block.pattern.out_step,
                 burst.extent[kY], burst.extent[kZ], p_.offsets(kIn, kZ) + first_z,
                 p_.offsets(kOut, kZ) + (p_.staged ? 0 : first_z), p_.choice.store == kPrefetched});
  }

  void copy_rows(const Strip& strip, const Burst& burst) const {
    for (int32_t z = burst.start[kZ]; z < burst.start[kZ] + burst.extent[kZ]; ++z) {
      for (int32_t y = burst.start[kY]; y < burst.start[kY] + burst.extent[kY]; ++y) {
        const auto row_of = [&](Operand operand) {
          const int64_t offset = int64_t{p_.offsets(operand, kZ)[z]} + p_.offsets(operand, kY)[y];
          return strip.at[operand] + (offset + burst.start[kX]) * width_;
        };
        // In place the two are the same, which memcpy forbids.
        std::memmove(row_of(kOut), row_of(kIn), burst.extent[kX] * width_);
      }
    }
  }

  static constexpr int kScalars = kFirstStart + kAxes + kPaddingScalars + kAheadScalars;

  const Program& p_;
  const Scratch scratch_;
  int64_t width_;
  DefaultArithmetic arithmetic_;
  int32_t scalars_[kScalars] = {};
  KernelArguments kernel_;
  const char *first_input_ = nullptr, *second_input_ = nullptr;
  const char* copied_ = nullptr;  // the slopes that the scratch holds
  int32_t copied_size_ = 0;
  bool sound_ = true;
};

// A range of units. A unit is a strip, or for backward one segment of a column.
struct Share {
  int64_t first, last;
  bool prefetches;
};

// One thread's work on a share.
class Task {
 public:
  Task(const Program& program, const Arguments& arguments, const Scratch& scratch)
      : p_(program), arguments_(arguments), scratch_(scratch), caller_(program, arguments, scratch) {}

  bool run(const Share& share) {
    const auto [first, last, prefetches] = share;
    prefetches_ = prefetches;
    bool sound = true;
    if (scratch_.sums == nullptr) {
      run_strips(first, last, last);
    } else {
      for (int64_t unit = first; unit < last; ++unit) {
        scratch_.sums->start_segment();
        if (!p_.empty) run_strips(first_strip_of(unit), first_strip_of(unit + 1), first_strip_of(last));
        sound &= scratch_.sums->finish_segment(arguments_, unit);
      }
    }
    if (p_.choice.store == kStreamed) finish_streaming(*scratch_.partial);
    return sound && caller_.sound();
  }

 private:
  int64_t first_strip_of(int64_t unit) const {
    const Reduction& r = p_.reduction;
    const int64_t segments = p_.segments_within(arguments_.workspace.size);
    return unit / segments * r.column_strips + boundary(r.column_strips, segments, unit % segments);
  }

  // The task's own strips go on up to `end`.
  void run_strips(int64_t first, int64_t last, int64_t end) {
    Cursor cursor(p_, arguments_, first);
    const bool sweeps = prefetches_ && !p_.prefetching.by_cells;
    const bool stacks = !prefetches_ || p_.backward();  // what is prefetched has to stay small
    for (int64_t i = first; i < last;) {
      const Strip strip = cursor.stack(stacks ? last - i : 1);
      cursor.pass(strip);
      i += strip.stacked;
      if (scratch_.sums != nullptr) scratch_.sums->make_room(strip);
      if (prefetches_ && !sweeps) caller_.look_ahead(strip, i < end ? cursor.strip() : strip);
      if (!sweeps && !p_.staged) {
        caller_.call_whole(strip);
        continue;
      }
      prefetching_ = 0;
      if (i < end && sweeps) start_prefetching(cursor.stack(stacks ? end - i : 1), strip);
      run_bursts(strip);
    }
  }

  void start_prefetching(Strip next, const Strip& strip) {
    next.extent[kX] *= next.stacked;  // the sweeps know only the row that backward's stack is a part of
    const int64_t points = int64_t{strip.extent[kX]} * strip.extent[kY] * strip.extent[kZ];
    const auto start = [&](const Sweep& sweep, Operand operand) {
      ahead_[prefetching_++].start(sweep, next.at[operand], next.extent, p_.variant().width, points);
    };
    start(p_.in_sweep, kIn);
    if (p_.backward()) start(p_.grad_sweep, kGrad);
    if (p_.prefetches_output()) start(p_.out_sweep, kOut);
  }

  void run_bursts(const Strip& strip) {
    const bool streams = p_.choice.store == kStreamed;
    caller_.enter(strip);
    for_each_burst(p_, strip, [&](const Burst& burst) {
      // Most of a streamed burst's time goes into its stores, so most of the input is asked for between
      // those.
      const int64_t early = streams ? burst.points() / 4 : burst.points();
      for (int i = 0; i < prefetching_; ++i) ahead_[i].advance(i == 0 ? early : burst.points());
      caller_.call(strip, burst);
      if (streams) {
        stream_stage(p_, strip, burst, scratch_.stage, *scratch_.partial, ahead_[0]);
        ahead_[0].advance(burst.points() - early);
      } else if (p_.staged && p_.writes_out) {
        copy_stage(p_, strip, burst, scratch_.stage);
      }
    });
    for (int i = 0; i < prefetching_; ++i) ahead_[i].finish();
  }

  const Program& p_;
  const Arguments& arguments_;
  const Scratch scratch_;
  Caller caller_;
  bool prefetches_ = false;
  Prefetcher ahead_[3];
  int prefetching_ = 0;  // how many of them are at work
};

// Each kind of scratch memory has a frame of its own, so that a call pays only for the one that it needs.
[[gnu::noinline]] bool run_forward(const Program& p, const Arguments& arguments, const Share& share) {
  Stage<kWideStageBytes> stage;
  char* const slopes = stage.bytes() + kStageBytes;
  std::optional<PartialLines> partial;
  PartialLines* const streamed = p.choice.store == kStreamed ? &partial.emplace() : nullptr;
  return Task(p, arguments, {stage.bytes(), slopes, streamed}).run(share);
}

[[gnu::noinline]] bool run_backward(const Program& p, const Arguments& arguments, const Share& share) {
  Stage<kBackwardStageBytes> stage;
  alignas(kLineBytes) char slopes[kAccumulatorBytes];  // a slope for each accumulator, and no wider
  std::optional<PartialLines> partial;
  PartialLines* const streamed = p.choice.store == kStreamed ? &partial.emplace() : nullptr;
  Sums sums(p);
  return Task(p, arguments, {stage.bytes(), slopes, streamed, &sums}).run(share);
}

// The usual small call, whose few nanoseconds count.
bool run_only_strip(const Program& p, const Arguments& arguments) {
  Strip only{{}, {p.extent[kX], p.extent[kY], p.extent[kZ]}};
  for (int i = 0; i < p.operands; ++i)
    only.at[i] = static_cast<char*>(const_cast<void*>(arguments.memory[i].handle())) + p.origin[i];
  Caller caller(p, arguments, {});
  caller.call_whole(only);
  return caller.sound();
}

// With no scratch memory and no Prefetcher. `side` and `ahead` are as in run_unstaged.
bool run_plain(const Program& p, const Arguments& arguments, const Share& share, Operand side = kIn,
               int64_t ahead = 0) {
  if (p.strips == 1 && ahead == 0) return run_only_strip(p, arguments);
  Caller caller(p, arguments, {});
  if (ahead != 0) caller.look_ahead(side, ahead);
  Cursor cursor(p, arguments, share.first);
  for (int64_t left = share.last - share.first; left > 0;) {
    const Strip stack = cursor.stack(left);
    caller.call_whole(stack);
    left -= stack.stacked;
    if (left > 0) cursor.pass(stack);
  }
  return caller.sound();
}

bool run_units(const Program& p, const Arguments& arguments, const Share& share) {
  const bool is_plain = !p.staged && p.slope_copy.count == 0 && (p.strips == 1 || !share.prefetches);
  const bool sound = p.backward() ? run_backward(p, arguments, share)
                     : is_plain   ? run_plain(p, arguments, share)
                                  : run_forward(p, arguments, share);
  if (p.choice.store == kStreamedCells) fence_streamed_stores();
  return sound;
}

}  // namespace

Status run(const Program& p, const Arguments& arguments, const Cpu& cpu) {
  RIFFLE_TRY(check_threads(cpu));
  const int64_t units =
      p.backward() ? p.reduction.columns * p.segments_within(arguments.workspace.size) : p.strips;
  const int threads = thread_count(units, p.bytes, arguments.thread_bytes, cpu);
  const bool prefetches = p.choice.prefetch != kNoPrefetch && p.bytes / threads >= p.prefetching.least_share;
  bool sound = share_out(units, threads, cpu, [&](int64_t first, int64_t last) {
    return run_units(p, arguments, {first, last, prefetches});
  });
  if (p.backward()) sound = add_up_segments(p, arguments) && sound;
  return sound ? Status() : assertion_failed(p.variant());
}

bool run_unstaged(const Program& p, const Arguments& arguments, Operand side, int64_t ahead) {
  return run_plain(p, arguments, {0, p.strips, false}, side, ahead);
}

Status assertion_failed(const Variant& variant) {
  return error(Code::device_error, "an assertion failed in the kernel %s", variant.name);
}

}  // namespace riffle::detail::cpu
