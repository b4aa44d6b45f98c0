#include "schedules/gpu.h"

#include <cmath>

#include "schedules/halide/register_sums.h"
#include "schedules/halide/word_access.h"

namespace riffle::schedules::gpu {
namespace {

using namespace detail;
using generators::Access;
using Halide::MemoryType;
using Halide::RVar;
using Halide::TailStrategy;
using Halide::Var;
using std::to_string;

Declaration declare_gpu(Target target, Family family, Element element, int cell_x, int cell_y, float cost,
                        Algorithm algorithm = Algorithm::move) {
  Declaration d = declare(target, family, element, cell_x, cell_y, algorithm);
  d.variant.cost = cost;
  d.arithmetic = {.converts_f16 = target == cuda,
                  .calls_for_f16 = target == opencl,
                  .rounds_to_whole = true,
                  // Flushing to zero marks these three for device_text.cpp.
                  .fuses = target == cuda ? "llvm.nvvm.fma.rn.ftz.f" : "fma",
                  .nearest_signed = target == cuda ? "llvm.nvvm.f2i.rn.ftz" : nullptr,
                  .nearest_unsigned = target == cuda ? "llvm.nvvm.f2ui.rn.ftz" : nullptr};
  d.layout.whole_cells[kX] = d.layout.whole_cells[kY] = true;
  for (const Operand operand : {kIn, kOut, kGrad})
    d.layout.alignment[operand] = vector_of(d.variant, operand);
  return d;
}

// Moves `run` adjacent elements in vectors of `lanes`.
template <class Loop>
void in_vectors(Halide::Stage stage, const Loop& loop, int run, int lanes) {
  if (lanes == 1) {
    stage.unroll(loop);
  } else if (lanes == run) {
    stage.vectorize(loop);
  } else {
    const Loop vector("vector");
    const Loop lane("lane");
    stage.split(loop, vector, lane, lanes).vectorize(lane).unroll(vector);
  }
}

Halide::Func in_registers(const Variant& v, Stages& s, Halide::Func f, const Halide::LoopLevel& thread) {
  for (const Var& single : {s.cell_x, s.cell_y}) f.bound_extent(single, 1);
  return f.bound_extent(s.z, v.repeats)
      .unroll(s.z)
      .bound(s.lane_x, 0, v.cell[kX])
      .bound(s.lane_y, 0, v.cell[kY])
      .compute_at(thread)
      .store_in(MemoryType::Register);
}

// Loads a cell into registers, in the widest vectors that the family allows.
void load_cell(const Variant& v, Stages& s, Halide::Func f, const Halide::LoopLevel& thread,
               Operand operand = kIn) {
  const bool along_y = v.family == Family::tile || v.family == Family::weave || v.family == Family::unweave;
  Var along = along_y ? s.lane_y : s.lane_x;
  const Var across = along_y ? s.lane_x : s.lane_y;
  Variant read = v;
  read.cell[kY] += v.gap;
  in_registers(read, s, f, thread).reorder_storage(along, across).reorder(along, across);
  if (v.family == Family::unweave) {
    f.fuse(along, across, along);
  } else {
    f.unroll(across);
  }
  in_vectors(f, along, run_of(v, operand), vector_of(v, operand));
  if (s.is_fill.defined()) f.specialize(s.is_fill);
}

// A thread has no vector arithmetic, so the values are scalars: between the vector loads and the vector
// stores they only change registers.
void store_cell(const Variant& v, Stages& s, const Halide::LoopLevel& thread) {
  in_registers(v, s, s.value, thread).unroll(s.lane_x).unroll(s.lane_y);
  for (generators::Alternatives& stage : s.choices) {
    in_registers(v, s, stage.func, thread).unroll(s.lane_x).unroll(s.lane_y);
    stage.branch();
  }
  Halide::Stage store = s.output.update();
  RVar along = s.r.lane_x;
  if (v.family == Family::weave) {
    along = RVar("woven");
    store.fuse(s.r.lane_x, s.r.lane_y, along);
  } else {
    store.unroll(s.r.lane_y);
  }
  in_vectors(store, along, run_of(v, kOut), vector_of(v, kOut));
  const auto needs_words = [&](Operand operand) {
    return v.width_in(operand) != 4 && vector_of(v, operand) * v.width_in(operand) == kVectorBytes;
  };
  if (v.target == cuda && (needs_words(kIn) || needs_words(kOut))) s.passes.push_back(access_as_words());
}

// With `one_cell`, the other axis has no more than that.
Declaration flat(Declaration d, int depth, int other_depth, bool one_cell = true) {
  const Axis axis = d.variant.family == Family::weave ? kY : kX;
  const Axis other = axis == kX ? kY : kX;
  d.variant.depth[axis] = depth;
  d.variant.depth[other] = other_depth;
  d.layout.cells[other] = one_cell ? 1 : 0;
  d.layout.cells[kZ] = d.variant.repeats;
  d.schedule = [v = d.variant, axis, one_cell](Stages& s) {
    const RVar cells = axis == kX ? s.r.cell_x : s.r.cell_y;
    const RVar single = axis == kX ? s.r.cell_y : s.r.cell_x;
    const RVar block("block");
    const RVar thread("thread");
    const RVar repeat("repeat");
    s.output.update()
        .split(s.r.z, s.r.z, repeat, v.repeats)
        .unroll(repeat)
        .reorder(s.r.lane_x, s.r.lane_y, repeat, single, s.r.z, cells)
        .gpu_tile(cells, block, thread, s.group_size, TailStrategy::GuardWithIf)
        .never_partition_all();
    const Halide::LoopLevel level(s.output, single);
    // One level further out, the loads are under way while a conversion picks its parameters.
    load_cell(v, s, s.loaded, one_cell ? Halide::LoopLevel(s.output, s.r.z) : level);
    store_cell(v, s, level);
  };
  return d;
}

Declaration flat(const char* function, Family family, Target target, Element element, Flat p) {
  Declaration d = declare_gpu(target, family, element, p.lanes, p.rows, p.cost);
  d.name += "-depth" + to_string(p.depth);
  d.line = spell(function, target, element,
                 ".lanes = " + to_string(p.lanes) + ", .rows = " + to_string(p.rows) +
                     ", .depth = " + to_string(p.depth));
  // The rows of a conversion share its parameters too.
  if (element.converted_width != 0 && p.rows > 1) d.layout.access[kSlope][kY] = {Access::linear, 0};
  return flat(std::move(d), p.depth, p.rows > 1 ? 1 : 0);
}

std::string spell(const char* function, Target target, Element element, Weave p) {
  return schedules::spell(function, target, element,
                          ".ways = " + to_string(p.ways) + ", .lanes = " + to_string(p.lanes) +
                              (p.depth != Weave{}.depth ? ", .depth = " + to_string(p.depth) : "") +
                              (p.gap != 0 ? ", .gap = " + to_string(p.gap) : "") +
                              (p.repeats != 1 ? ", .repeats = " + to_string(p.repeats) : ""));
}

std::string spell(Gathered input) {
  if (input == Gathered::none) return "";
  return std::string(", .gathered = Gathered::") + (input == Gathered::x ? "x" : "dy");
}

std::string spell_registers(int registers) {
  return registers == 0 ? "" : ", .registers = " + to_string(registers);
}

void gather_input(Gathered input, Declaration& d) {
  const Operand operand = input == Gathered::x ? kIn : kGrad;
  d.variant.gathered = input;
  d.layout.access[operand][kX] = {Access::any};
  d.layout.alignment[operand] = 1;
  d.name += input == Gathered::x ? "-any-x" : "-any-dy";
}

void schedule_tile(const Variant& v, Tile p, Stages& s) {
  const RVar bx("block_x"), by("block_y"), x("x"), y("y"), near("near"), far("far");  // NOLINT
  Halide::Stage store = s.output.update();
  store.split(s.r.cell_x, bx, x, p.block_x, TailStrategy::GuardWithIf)
      .split(s.r.cell_y, by, y, p.block_y, TailStrategy::GuardWithIf);
  const RVar first = p.down ? by : bx;
  const RVar second = p.down ? bx : by;
  if (p.threads == 0) {
    // A warp is a patch of cells, so that both its loads and its stores fill 32-byte sectors.
    store.split(x, far, near, std::min(p.block_x, std::max(4, 32 / (p.x * v.width))))
        .reorder(s.r.lane_x, s.r.lane_y, near, y, far, first, second, s.r.z)
        .gpu_threads(near, y, far);
    load_cell(v, s, s.loaded, Halide::LoopLevel(s.output, near));
    store_cell(v, s, Halide::LoopLevel(s.output, near));
  } else {
    store.split(y, far, near, p.threads / p.block_x)
        .reorder(s.r.lane_x, s.r.lane_y, far, x, near, first, second, s.r.z)
        .gpu_threads(x, near);
    if (s.choices.empty()) store.unroll(far);  // a conversion's code is too long to repeat
    const Halide::LoopLevel level(s.output, far);
    load_cell(v, s, s.loaded.in(s.reader), level);
    store_cell(v, s, level);

    // The same threads load the block along y. An odd row length spreads a column over all banks.
    const Var row("row"), pass("pass"), all("all"), tx("tx"), ty("ty");  // NOLINT
    s.loaded.compute_at(s.output, first)
        .store_in(MemoryType::GPUShared)
        .bound_extent(s.cell_x, p.block_x)
        .bound_extent(s.cell_y, p.block_y)
        .reorder_storage(s.lane_y, s.cell_y, s.cell_x, s.lane_x)
        .bound_storage(s.cell_y, p.block_y + std::max(1, 4 / (p.y * v.width)))
        .split(s.cell_x, pass, row, p.threads / p.block_y)
        .reorder(s.lane_y, s.lane_x, pass, s.cell_y, row)
        .fuse(s.cell_y, row, all)
        .split(all, ty, tx, p.block_x)
        .unroll(s.lane_x)
        .unroll(pass)
        .gpu_threads(tx, ty)
        .never_partition_all();
    in_vectors(s.loaded, s.lane_y, p.y, vector_of(v, kIn));
  }
  store.gpu_blocks(first, second, s.r.z).never_partition_all();
}

void schedule_skewed_tile(const Variant& v, Tile p, Stages& s) {
  const RVar bx("block_x"), by("block_y"), bz("block_z"), x("x"), y("y");  // NOLINT
  const RVar near("near"), far("far");                                     // NOLINT
  const auto spread = [&](Halide::Func f, const Stages::Loops& r) {
    return f.update()
        .split(r.cell_x, bx, x, p.block_x, TailStrategy::GuardWithIf)
        .split(r.cell_y, by, y, p.block_y, TailStrategy::GuardWithIf)
        .rename(r.z, bz)
        .split(y, far, near, p.threads / p.block_x / p.y)
        .reorder(r.lane_x, far, x, r.lane_y, near, bx, by, bz)
        .gpu_threads(x, r.lane_y, near)
        .gpu_blocks(bx, by, bz)
        .never_partition_all();
  };
  spread(s.output, s.r).vectorize(s.r.lane_x);
  spread(s.ends, s.r_ends).unroll(s.r_ends.lane_x).compute_with(s.output.update(), far);
  for (const Var& single : {s.lane_y, s.cell_x, s.cell_y, s.z}) s.value.bound_extent(single, 1);
  s.value.compute_at(s.output, far)
      .store_in(MemoryType::Register)
      .bound(s.lane_x, 0, p.x * v.width / kWordBytes)
      .unroll(s.lane_x);

  // The same threads load the block along y, and a sector more of x for the skew.
  const int columns = (p.block_x * p.x * v.width + kSectorBytes) / kWordBytes;
  const Var column("column"), pass("pass"), all("all"), tx("tx"), ty("ty"), tz("tz");  // NOLINT
  s.shared.compute_at(s.output, bx)
      .store_in(MemoryType::GPUShared)
      .bound_extent(s.place, columns)
      .bound(s.lane_y, 0, p.y)
      .bound_extent(s.cell_y, p.block_y)
      .bound_extent(s.z, 1)
      .reorder_storage(s.place, s.cell_y, s.lane_y)
      .bound_storage(s.place, columns + 1)
      .split(s.place, pass, column, p.threads / p.block_y, TailStrategy::ShiftInwards)
      .reorder(s.lane_y, pass, s.cell_y, column)
      .fuse(s.cell_y, column, all)
      .split(all, ty, tx, p.block_x)
      .split(ty, tz, ty, p.y)
      .unroll(s.lane_y)
      .unroll(pass)
      .gpu_threads(tx, ty, tz)
      .never_partition_all();
}

}  // namespace

Declaration rows(Target target, Element element, Flat p) {
  return flat("rows", Family::rows, target, element, p);
}

Declaration gather(Target target, Element element, Flat p) {
  return flat("gather", Family::gather, target, element, p);
}

Declaration broadcast(Target target, Width width, Flat p) {
  Declaration d = flat("broadcast", Family::rows, target, width, p);
  d.variant.step = d.layout.access[kIn][kX].step = 0;
  d.layout.alignment[kIn] = 1;
  d.name += "-step0";
  return flat(std::move(d), p.depth, p.rows > 1 ? 1 : 0);
}

Declaration gather_rows(Target target, Convert widths, Flat p) {
  Declaration d = declare_gpu(target, Family::gather, widths, p.lanes, 1, p.cost);
  d.name += "-depth" + to_string(p.depth) + "-rows";
  d.line = spell("gather_rows", target, widths,
                 ".lanes = " + to_string(p.lanes) + ", .depth = " + to_string(p.depth));
  return flat(std::move(d), p.depth, 1, false);
}

Declaration weave(Target target, Element element, Weave p) {
  Declaration d = declare_gpu(target, Family::weave, element, p.ways, p.lanes, p.cost);
  d.line = spell("weave", target, element, p);
  return flat(std::move(d), p.depth, 2);
}

Declaration unweave(Target target, Element element, Weave p) {
  Declaration d = declare_gpu(target, Family::unweave, element, p.lanes, p.ways, p.cost);
  d.line = spell("unweave", target, element, p);
  if (p.gap != 0) {
    d.variant.gap = p.gap;
    d.name += "-gap" + to_string(p.gap);
    d.layout.access[kIn][kX].step = d.variant.pitch();
    d.layout.alignment[kIn] = vector_of(d.variant, kIn);
  }
  if (p.repeats != 1) {
    d.variant.repeats = p.repeats;
    d.variant.depth[kZ] = 1;
    d.name += "-repeats" + to_string(p.repeats);
    if (element.converted_width != 0) d.layout.access[kSlope][kZ] = {Access::linear, 0};  // as for rows
  }
  return flat(std::move(d), p.depth, 2);
}

Declaration tile(Target target, Element element, Tile p) {
  Declaration d = declare_gpu(target, Family::tile, element, p.x, p.y, p.cost);
  Variant& v = d.variant;
  v.depth[kX] = v.depth[kY] = 3;
  v.depth[kZ] = 4;
  v.down = p.down;
  v.registers = p.registers;
  v.block[kX] = p.block_x;
  v.block[kY] = p.block_y;
  v.threads = p.threads == 0 ? p.block_x * p.block_y : p.threads;
  if (p.threads != 0)
    v.shared_bytes = p.block_x * p.x * (p.block_y * p.y * v.width + std::max(4, p.y * v.width));
  d.name += "-block" + to_string(p.block_x) + "x" + to_string(p.block_y) +
            (p.threads == 0 ? "" : "-shared" + to_string(p.threads)) + (p.down ? "-down" : "");
  d.line = schedules::spell(
      "tile", target, element,
      ".x = " + to_string(p.x) + ", .y = " + to_string(p.y) + ", .block_x = " + to_string(p.block_x) +
          ", .block_y = " + to_string(p.block_y) + ", .threads = " + to_string(p.threads) +
          (p.down ? ", .down = true" : "") + spell_registers(p.registers));
  d.schedule = [v, p](Stages& s) { schedule_tile(v, p, s); };
  return d;
}

Declaration skewed_tile(Target target, Width width, Realigned realigned, Tile p) {
  Declaration d = tile(target, width, p);
  Variant& v = d.variant;
  v.realigned = realigned;
  v.depth[kX] = 2;  // every word that it loads takes a decoding
  v.shared_bytes = p.block_y * p.y * (p.block_x * p.x * v.width + kSectorBytes + kWordBytes);
  d.layout = {};
  const bool both = realigned == Realigned::both;
  if (p.registers == 0 && (both || v.width == 1)) v.registers = kAllowedRegisters;  // these shift the most
  d.name += both ? "-skewed-any" : "-skewed";
  d.line.replace(0, d.line.find(", {"),
                 std::string("skewed_tile(") + name_of(target) + ", Width{" + to_string(width.bytes) +
                     "}, Realigned::" + (both ? "both" : "output"));
  d.schedule = [v, p](Stages& s) { schedule_skewed_tile(v, p, s); };
  return d;
}

Declaration brick(Target target, Element element, Brick p) {
  Declaration d = declare_gpu(target, Family::brick, element, p.points, 1, p.cost);
  Variant& v = d.variant;
  v.depth[kX] = v.depth[kZ] = 5;
  v.depth[kY] = 4;
  v.threads = p.threads;
  v.shared_bytes = p.points * p.threads * v.width;
  v.moves_words = p.words;
  v.word_bytes = p.word_bytes;
  v.registers = p.registers;
  const bool has_short_words = p.words && p.word_bytes != kWordBytes;
  if (has_short_words && (p.word_bytes != 2 || v.converted_width != 0))
    throw std::runtime_error("a brick's words have 4 bytes, or 2 if it only moves");
  if (p.words && (v.width >= p.word_bytes || v.slope != Slope::none || p.points % vector_of(v, kOut) != 0)) {
    throw std::runtime_error(
        "a brick with words takes elements of 1 or 2 bytes, in whole words, with no slopes or other arrays");
  }
  for (const Operand operand : {kIn, kOut}) d.layout.alignment[operand] = vector_of(v, operand);
  d.name += "-shared" + to_string(p.threads) + (p.words ? "-words" : "") + (has_short_words ? "2" : "");
  d.line = schedules::spell("brick", target, element,
                            ".points = " + to_string(p.points) + ", .threads = " + to_string(p.threads) +
                                (p.words ? ", .words = true" : "") +
                                (has_short_words ? ", .word_bytes = 2" : "") + spell_registers(p.registers));
  d.schedule = [v, p](Stages& s) {
    const Var thread("thread"), point("point"), lane("lane");  // NOLINT
    s.output.update()
        .reorder(s.r.lane_x, s.r.lane_y, s.r.cell_x, s.r.cell_y, s.r.z)
        .gpu_threads(s.r.cell_x)
        .gpu_blocks(s.r.z)
        .never_partition_all();
    s.shared.compute_at(s.output, s.r.cell_y)
        .store_in(MemoryType::GPUShared)
        .bound(s.place, 0, p.points * p.threads)
        .bound_extent(s.cell_y, 1)
        .bound_extent(s.z, 1)
        .split(s.place, point, lane, vector_of(v, kIn))
        .split(point, point, thread, p.threads)
        .reorder(lane, point, thread)
        .unroll(point)
        .gpu_threads(thread)
        .never_partition_all();
    in_vectors(s.shared, lane, vector_of(v, kIn), vector_of(v, kIn));
    const Halide::LoopLevel level(s.output, s.r.cell_x);
    in_registers(v, s, s.loaded, level).unroll(s.lane_x).unroll(s.lane_y);
    store_cell(v, s, level);
  };
  return d;
}

Declaration backward(Target target, Number number, Backward p) {
  const Family family = p.lanes == 1 ? Family::gather : Family::rows;
  const float of_loads = p.lanes == 1 ? 2.F : p.gathered != Gathered::none ? 1.5F : 1.F;
  const float cost = of_loads + static_cast<float>(p.depth) / 16 - std::log2(static_cast<float>(p.rows)) / 12;
  if (p.one_sum && (p.lanes == 1 || p.skips_sums || p.gathered != Gathered::none))
    throw std::runtime_error("a backward kernel with one sum needs sums, and vectors of x and dy");
  const Prelu prelu{number, p.one_sum ? Slope::uniform : Slope::any};
  Declaration d = declare_gpu(target, family, prelu, p.lanes, p.rows, cost, Algorithm::backward);
  d.line = schedules::spell("backward", target, number,
                            ".lanes = " + to_string(p.lanes) + ", .rows = " + to_string(p.rows) +
                                spell(p.gathered) + (p.one_sum ? ", .one_sum = true" : ""));
  d.name += "-depth" + to_string(p.depth) + (p.skips_sums ? "-dx" : "");
  if (p.gathered != Gathered::none) gather_input(p.gathered, d);
  d.variant.skips_sums = p.skips_sums;
  d.variant.depth[kX] = p.depth;
  d.variant.depth[kY] = p.lanes == 1 ? 3 : 2;  // it may have to walk a vector's lanes too
  d.layout.cells[kZ] = 1;
  d.layout.pads_rows = p.rows > 1;
  // A thread walks down rows that share its slopes, and keeps their sums in registers.
  d.layout.access[kSlope][kY] = d.layout.access[kSums][kY] = {Access::linear, 0};
  if (p.one_sum) d.layout.access[kSums][kX] = {Access::stepped, 0};
  d.layout.starts_sums = d.layout.optional_output = !p.skips_sums;
  d.schedule = [v = d.variant](Stages& s) {
    const RVar block("block");
    const RVar thread("thread");
    const auto spread = [&](Halide::Func f) {
      f.update()
          .reorder(s.r.lane_x, s.r.lane_y, s.r.cell_y, s.r.z, s.r.cell_x)
          .gpu_tile(s.r.cell_x, block, thread, s.group_size, TailStrategy::GuardWithIf)
          .never_partition_all();
    };
    spread(s.output);
    if (!v.skips_sums) {
      spread(s.sums);
      s.sums.update().unroll(s.r.lane_x).unroll(s.r.lane_y);
      s.output.update().compute_with(s.sums.update(), s.r.cell_y);
      const int sums = v.slope == Slope::uniform ? 1 : v.cell[kX];
      const int terms = v.cell[kX] * v.cell[kY] / sums;
      s.passes.push_back(accumulate_in_registers(s.sums.name(), s.r.cell_y.name(), sums, terms));
    }
    const Halide::LoopLevel row(v.skips_sums ? s.output : s.sums, s.r.cell_y);
    load_cell(v, s, s.loaded, row);
    load_cell(v, s, s.gradient, row, kGrad);
    store_cell(v, s, row);
  };
  return d;
}

Declaration sum(Target target, Number number, bool down) {
  Declaration d = declare_gpu(target, Family::gather, Prelu{number, Slope::none}, 1, 16, 1, Algorithm::sum);
  d.variant.down = down;
  d.variant.registers = kAllowedRegisters;
  if (down) d.name += "-down";
  d.variant.depth[kX] = kMaxDepth;
  d.variant.depth[kZ] = 1;
  d.schedule = [v = d.variant](Stages& s) {
    const RVar all("all"), block("block"), thread("thread");  // NOLINT
    const RVar inner = v.down ? s.r.z : s.r.cell_x;
    const RVar outer = v.down ? s.r.cell_x : s.r.z;
    s.output.update()
        .reorder(inner, outer)
        .fuse(inner, outer, all)
        .gpu_tile(all, block, thread, s.group_size, TailStrategy::GuardWithIf)
        .never_partition_all();
    in_registers({}, s, s.total, Halide::LoopLevel(s.output, s.r.lane_x));
    // So that a thread waits for memory once for each cell of terms.
    s.total.update().unroll(s.terms.x, v.cell[kY]).never_partition_all();
  };
  return d;
}

Declaration block_sum(Target target, Number number) {
  constexpr int kSide = 16;
  constexpr int kThreads = kSide * kSide;
  Declaration d =
      declare_gpu(target, Family::gather, Prelu{number, Slope::none}, 1, kThreads * kSide, 1, Algorithm::sum);
  d.name += "-block";
  d.variant.depth[kX] = kMaxDepth;
  d.variant.depth[kZ] = 1;
  d.variant.threads = kThreads;
  d.variant.registers = kAllowedRegisters;
  d.variant.shared_bytes = (kThreads + kSide) * width_of(accumulator_of(number));
  d.layout.adjacent_terms = true;
  d.schedule = [](Stages& s) {
    const RVar block("block"), step("step"), item("item"), far("far"), near("near");  // NOLINT
    const Var thread("thread");
    s.output.update()
        .fuse(s.r.cell_x, s.r.z, block)
        .gpu_blocks(block)
        .gpu_threads(s.r.lane_x)
        .never_partition_all();
    in_registers({}, s, s.total, Halide::LoopLevel(s.output, s.r.lane_x));
    // Each thread adds up its share of the terms, then a few add up the threads' sums, and one theirs.
    Halide::Func of_terms = s.total.update().split(s.terms.x, step, item, kThreads).rfactor(item, thread);
    Halide::Func of_threads = s.total.update().split(item, far, near, kSide).rfactor(near, thread);
    of_terms.update().unroll(step, kSide).never_partition_all();
    of_threads.update().unroll(far);
    s.total.update().unroll(near);
    for (Halide::Func f : {of_terms, of_threads}) {
      Halide::Func shared = f.in();
      for (const Var& single : {s.cell_x, s.cell_y, s.z}) shared.bound_extent(single, 1);
      shared.compute_at(s.output, block).store_in(MemoryType::GPUShared).gpu_threads(thread);
      in_registers({}, s, f, Halide::LoopLevel(shared, s.lane_x));
    }
  };
  return d;
}

}  // namespace riffle::schedules::gpu
