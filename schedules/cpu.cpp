#include "schedules/cpu.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "schedules/halide/channel_loads.h"
#include "schedules/halide/register_sums.h"
#include "schedules/halide/shuffle_network.h"
#include "schedules/halide/store_prefetches.h"
#include "schedules/halide/streaming_stores.h"
#include "schedules/halide/unguarded_loads.h"

namespace riffle::schedules::cpu {
namespace {

using namespace detail;
using generators::Access;
using std::to_string;

Declaration declare_cpu(Target target, Family family, Element element, int cell_x, int cell_y,
                        Algorithm algorithm = Algorithm::move) {
  Declaration d = declare(target, family, element, cell_x, cell_y, algorithm);
  d.arithmetic = {.converts_f16 = target != baseline,
                  .only_converts_f16 = target == neon,
                  .multiplies_f16 = target == neon_f16 || target == avx512_fp16,
                  .keeps_nan_payload = true,
                  .pairs_bf16 = element.number == bf16 && target != neon && target != neon_f16,
                  .rounds_to_whole = target != baseline,
                  .selects_past_nan = target != neon && target != neon_f16,
                  .fuses = target != baseline ? "llvm.fma.f32" : nullptr};
  return d;
}

void set_step(Declaration& d, Operand operand, int step, Axis axis = kX) {
  d.variant.step = d.layout.access[operand][axis].step = step;
  if (step != 1) d.name += (step < 0 ? "-back" : "-step") + to_string(std::abs(step));
}

void set_any_steps(Declaration& d) {
  d.variant.step = kAnyStep;
  for (const Operand operand : {kIn, kGrad}) d.layout.access[operand][kX] = {Access::strided};
  d.name += "-strided";
}

// A rough count of cycles for a byte. It only has to rank the variants that fit one problem.
void estimate(Declaration& d, int loads, int load_bytes, int stores, float bias) {
  const Variant& v = d.variant;
  const int elements = v.cell[kX] * v.cell[kY];
  const int bytes = elements * v.width;
  const auto vectors = [&](int size) {
    return std::ceil(static_cast<float>(size) / static_cast<float>(vector_bytes(v.target)));
  };
  const float rounds = std::log2(static_cast<float>(std::min(v.cell[kX], v.cell[kY])));
  float cycles = 1 + 0.5F * static_cast<float>(loads) * vectors(load_bytes) +
                 static_cast<float>(stores) * vectors(bytes / stores) + 0.5F * rounds * vectors(bytes);
  if (v.number != bits) {
    const bool emulated = v.number == f16 && !d.arithmetic.converts_f16;
    const bool is_widened = v.width == 2 && !d.arithmetic.multiplies_f16;
    const int rows = v.family == Family::tile ? loads : 1;  // a tile computes on each before it is turned
    const float products = static_cast<float>(rows) * vectors(elements / rows * std::max(v.width, 4));
    cycles += (emulated ? 12.F : is_widened ? 3.F : 1.F) * products;
  }
  d.variant.cost = bias * cycles / static_cast<float>(bytes);
}

std::string spell(const char* function, Target target, Element element, Weave p) {
  return schedules::spell(function, target, element,
                          ".ways = " + to_string(p.ways) + ", .lanes = " + to_string(p.lanes));
}

// Loading along y into storage that runs along x is the transposition.
void interleave(Stages& s, const Halide::RVar& cell, Network network) {
  s.value.compute_at(s.output, cell).reorder_storage(s.lane_x, s.lane_y).vectorize(s.lane_y).unroll(s.lane_x);
  s.passes.push_back(transpose_in_registers(s.value.name(), network));
}

void offer_prefetches(Stages& s, const Variant& v) {
  if (can_prefetch_stores(v) && s.prefetches.defined())
    s.passes.push_back(prefetch_stores(s.output, s.prefetches));
}

// Before any pass that copies the loops, or that hides what they load. Even unused, the prefetches' branches
// and registers cost a cell up to a third of its speed, so a call with none gets loops of its own. One that
// streams waits for memory anyhow. So many rows that their offsets spill gain nothing.
void offer_look_ahead(Stages& s, const Variant& v) {
  if (!can_look_ahead(v) || !s.ahead[kIn].defined()) return;
  const generators::Pass both =
      generators::in_turn(prefetch_rows_ahead("input", s.r.cell_y, s.ahead[kIn]),
                          prefetch_rows_ahead(s.output.name(), s.r.cell_x, s.ahead[kOut]));
  const Halide::Expr wanted = (s.ahead[kIn] | s.ahead[kOut]) != 0 || s.streams;
  s.passes.push_back(
      v.cell[kY] < 32 ? generators::must_match(generators::where(wanted, both), "offer_look_ahead") : both);
}

// Likewise. They go into the first-level cache, as backward looks only a few KiB ahead.
void offer_backward_look_ahead(Stages& s, const Variant& v) {
  if (!can_look_ahead_backward(v) || !s.ahead[kIn].defined()) return;
  const int bytes = v.cell[kX] * v.width;
  const generators::Pass both =
      generators::in_turn(prefetch_ahead("input", bytes, s.ahead[kIn], kFirstLevel),
                          prefetch_ahead("grad", bytes, s.ahead[kGradAhead], kFirstLevel));
  s.passes.push_back(generators::where(s.ahead[kIn] != 0, both));
}

// ld2 to ld4, and st2 to st4.
bool has_structured_access(Target target, int ways) {
  return (target == neon || target == neon_f16) && ways <= 4;
}

// Of a weave or an unweave. Where zips do not fit, LLVM would make each vector out of all the others, which
// takes many steps if the ways are many, or if the target cannot permute such elements across a vector.
// AVX-512 can permute two vectors at once, and so unweaves with a quarter of the zips' loads, and weaves with
// half of their shuffles: Zen 5 gains up to 5%.
Shuffles shuffles_for(const Variant& v) {
  const FamilyTraits& family = traits_of(v.family);
  const int ways = v.cell[family.ways];
  const int bytes = vector_bytes(v.target);
  if (v.cell[family.vectors] * v.width != bytes) return Shuffles::zips;
  const Shuffles rounds = v.family == Family::weave ? Shuffles::weaving_rounds : Shuffles::unweaving_rounds;
  if (std::has_single_bit(static_cast<unsigned>(ways))) {
    const bool permutes = v.target == avx512 && ways >= 4 && v.width > 1;
    return permutes ? rounds : Shuffles::zips;
  }
  if (ways > 8) return rounds;
  const bool crosses_lanes = v.width >= (v.target == avx512 ? 2 : 4);
  return bytes > 16 && !crosses_lanes && ways % 2 == 1 ? Shuffles::blends : Shuffles::zips;
}

// Of PReLU, or its backward, whose tensors have any strides along x.
void take_lanes_apart(Declaration& d, std::initializer_list<Operand> tensors) {
  for (const Operand operand : tensors) d.layout.access[operand][kX] = {Access::strided};
  // The call may be in place, and no stage can be emptied into an output with no runs.
  d.layout.stores_once = true;
  d.arithmetic.pairs_bf16 = false;
  const int lanes = d.variant.cell[kX];
  estimate(d, static_cast<int>(tensors.size() - 1) * lanes, d.variant.width, lanes, 1);
}

// With a vectorised store, Halide would turn the arithmetic into a scalar loop. `owner` has the cells' loop.
void scatter_vectors(Stages& s, const Halide::Func& owner) {
  s.value.compute_at(owner, s.r.cell_x).vectorize(s.lane_x);
  s.output.update().unroll(s.r.lane_x);
}

Declaration declare_backward(Target target, Family family, Prelu prelu, int lanes, int dy_step = 1) {
  Declaration d = declare_cpu(target, family, prelu, lanes, 1, Algorithm::backward);
  if (dy_step == kAnyStep) {
    set_any_steps(d);
  } else {
    set_step(d, kGrad, dy_step);
  }
  // One slope gets a sum for each lane, so that no kernel adds across a vector.
  if (prelu.slope == Slope::uniform) d.layout.access[kSums][kX] = {Access::per_lane};
  if (prelu.slope == Slope::dense) d.layout.access[kSums][kX] = {Access::linear, 1};
  d.schedule = [lanes, v = d.variant](Stages& s) {
    for (Halide::Func f : {s.sums, s.output})
      f.update().unroll(s.r.lane_y).never_partition(s.r.cell_y, s.r.z);
    if (lanes > 1) s.sums.update().vectorize(s.r.lane_x);
    if (v.family == Family::strided) {
      scatter_vectors(s, s.sums);
    } else if (lanes > 1) {
      s.output.update().vectorize(s.r.lane_x);
    }
    s.output.update().compute_with(s.sums.update(), s.r.cell_x);
    // Both are read once, before dx is stored: it may be dy.
    for (Halide::Func f : {s.loaded, s.gradient}) {
      f.compute_at(s.sums, s.r.cell_x);
      if (lanes > 1) f.vectorize(s.lane_x);
    }
    if (lanes == 1) return;
    s.passes.push_back(unguard_loads());
    offer_backward_look_ahead(s, v);
    offer_prefetches(s, v);
    // A checked kernel keeps the accesses that Halide can bound.
    if (v.slope == Slope::uniform && s.prefetches.defined()) s.passes.push_back(hoist_sums(s.sums.name()));
  };
  return d;
}

// A cell has `lanes` elements of each of `rows` rows.
Declaration convert_rows(const char* function, Target target, Convert widths, int lanes, int step, int rows) {
  Declaration d = declare_cpu(target, Family::rows, widths, lanes, rows);
  d.line = schedules::spell(function, target, widths,
                            to_string(lanes) + (step != 1 ? ", " + to_string(step) : ""));
  set_step(d, kIn, step);
  for (const Operand operand : {kIn, kOut, kSlope}) d.layout.access[operand][kY] = {Access::strided};
  d.layout.cells[kZ] = 1;
  d.variant.cost = 1 / static_cast<float>(lanes * rows * vector_bytes(target));
  d.schedule = [lanes, step, rows, target, widths](Stages& s) {
    if (lanes > 1 && s.ahead[kIn].defined()) {  // a checked kernel keeps the loads that Halide can bound
      s.passes.push_back(prefetch_ahead("input", lanes * step * widths.from, s.ahead[kIn]));
      s.passes.push_back(prefetch_ahead(s.output.name(), lanes * widths.to, s.ahead[kOut]));
      if (step != 1) s.passes.push_back(load_channels_as_words(step, vector_bytes(target)));
    }
    // Partitioning would copy every branch to save a select.
    s.output.update().unroll(s.r.lane_y).never_partition_all();
    if (lanes > 1) s.output.update().vectorize(s.r.lane_x);
    for (const Halide::Expr& condition : s.usual) s.output.update().specialize(condition);
    for (Halide::Func& term : s.of_row) term.compute_at(s.output, s.r.cell_y).unroll(s.lane_y);
    for (generators::Alternatives& stage : s.choices) {
      stage.func.compute_at(s.output, s.r.cell_x).bound(s.lane_x, 0, lanes).unroll(s.lane_y);
      if (lanes > 1) stage.func.vectorize(s.lane_x);
      stage.branch();
    }
  };
  return d;
}

}  // namespace

Declaration rows(Target target, Element element, Rows p) {
  Declaration d = declare_cpu(target, Family::rows, element, p.lanes, 1);
  d.variant.cells = d.layout.cells[kX] = p.cells;
  if (p.cells != 0) d.name += "-cells" + to_string(p.cells);
  set_step(d, kIn, p.step);
  d.line = schedules::spell("rows", target, element,
                            ".lanes = " + to_string(p.lanes) + ", .cells = " + to_string(p.cells) +
                                (p.step != 1 ? ", .step = " + to_string(p.step) : ""));
  estimate(d, 1, p.lanes * element.width, 1, p.cells == 0 ? p.bias : 0.6F * p.bias);
  d.schedule = [p, v = d.variant](Stages& s) {
    offer_prefetches(s, v);
    Halide::Stage store = s.output.update();
    store.vectorize(s.r.lane_x).unroll(s.r.lane_y).never_partition(s.r.cell_y, s.r.z);
    if (p.cells != 0) store.unroll(s.r.cell_x);
  };
  return d;
}

Declaration rows_with_wide_slopes(Target target, int lanes) {
  Declaration d = rows(target, Prelu{f16, Slope::dense}, {.lanes = lanes, .bias = 0.8F});
  d.variant.wide_slopes = true;
  d.name += "-wide";
  d.line = std::string("rows_with_wide_slopes(") + name_of(target) + ", " + to_string(lanes) + ")";
  return d;
}

Declaration tile(Target target, Element element, Tile p) {
  if (p.step < 1 || p.step > (element.number == bits ? 4 : 1))
    throw std::runtime_error("a tile takes a step of 1, or for plain movement up to 4");
  Declaration d = declare_cpu(target, Family::tile, element, p.x, p.y);
  d.variant.down = p.down;
  if (p.down) d.name += "-down";
  set_step(d, kIn, p.step, kY);
  d.line = schedules::spell("tile", target, element,
                            ".x = " + to_string(p.x) + ", .y = " + to_string(p.y) +
                                (p.down ? ", .down = true" : "") +
                                (p.step != 1 ? ", .step = " + to_string(p.step) : ""));
  estimate(d, p.x, p.y * p.step * element.width, p.y, p.bias);
  d.schedule = [p, target, v = d.variant](Stages& s) {
    offer_look_ahead(s, v);
    offer_prefetches(s, v);
    const Halide::RVar inner = p.down ? s.r.cell_y : s.r.cell_x;
    const Halide::RVar outer = p.down ? s.r.cell_x : s.r.cell_y;
    // Partitioning would copy the whole cell's code to save a min.
    s.output.update()
        .reorder(s.r.lane_x, s.r.lane_y, inner, outer)
        .vectorize(s.r.lane_x)
        .unroll(s.r.lane_y)
        .never_partition_all();
    interleave(s, inner, {p.x, p.y, vector_bytes(target)});
  };
  return d;
}

Declaration pixel_tile(Target target, Width width, PixelTile p) {
  Declaration d = declare_cpu(target, Family::tile, width, kPixelChannels * p.x, p.y);
  d.variant.step = d.layout.access[kIn][kY].step = kPixelChannels;
  d.variant.whole_pixels = true;
  d.layout.access[kIn][kX] = {Access::pixels, kPixelChannels};
  d.name += "-pixels";
  d.line =
      schedules::spell("pixel_tile", target, width, ".x = " + to_string(p.x) + ", .y = " + to_string(p.y));
  estimate(d, p.x, kPixelChannels * p.y * d.variant.width, p.y, p.bias);
  d.schedule = [p, target, v = d.variant](Stages& s) {
    offer_look_ahead(s, v);
    const Halide::Var pixel("pixel");
    const Halide::Var channel("channel");
    s.output.update().vectorize(s.r.lane_x).unroll(s.r.lane_y).never_partition_all();
    s.value.compute_at(s.output, s.r.cell_x)
        .split(s.lane_x, pixel, channel, kPixelChannels)
        .reorder(channel, s.lane_y, pixel)
        .vectorize(channel)
        .vectorize(s.lane_y)
        .unroll(pixel);
    s.passes.push_back(
        transpose_in_registers(s.value.name(), {p.x, p.y, vector_bytes(target), kPixelChannels}));
  };
  return d;
}

Declaration gathering_tile(Target target, Width width, int lanes) {
  Declaration d = declare_cpu(target, Family::tile, width, lanes, 1);
  d.variant.down = true;
  d.variant.step = kAnyStep;
  d.layout.access[kIn][kY] = {Access::any};
  d.name += "-gathering";
  d.line = schedules::spell("gathering_tile", target, width, to_string(lanes));
  estimate(d, lanes, d.variant.width, 1, 1);
  d.schedule = [](Stages& s) {
    s.output.update()
        .reorder(s.r.lane_x, s.r.lane_y, s.r.cell_y, s.r.cell_x)
        .vectorize(s.r.lane_x)
        .unroll(s.r.lane_y)
        .never_partition_all();
    // In a vector, the offsets would be added up first, and then taken out one by one.
    s.value.compute_at(s.output, s.r.cell_y).unroll(s.lane_x).unroll(s.lane_y);
  };
  return d;
}

Declaration weave(Target target, Element element, Weave p) {
  Declaration d = declare_cpu(target, Family::weave, element, p.ways, p.lanes);
  d.line = spell("weave", target, element, p);
  estimate(d, p.ways, p.lanes * element.width, 1, p.bias);
  d.schedule = [p, target, v = d.variant](Stages& s) {
    offer_prefetches(s, v);
    const Halide::RVar woven("woven");
    s.output.update()
        .fuse(s.r.lane_x, s.r.lane_y, woven)
        .vectorize(woven)
        .unroll(s.r.cell_x)
        .never_partition(s.r.z);
    const int vector = has_structured_access(target, p.ways) ? 0 : vector_bytes(target);
    interleave(s, s.r.cell_x, {p.ways, p.lanes, vector, 1, shuffles_for(v)});
  };
  return d;
}

Declaration unweave(Target target, Element element, Weave p) {
  Declaration d = declare_cpu(target, Family::unweave, element, p.lanes, p.ways);
  d.line = spell("unweave", target, element, p);
  estimate(d, 1, p.ways * p.lanes * element.width, p.ways, p.bias);
  d.schedule = [p, target, v = d.variant, width = element.width](Stages& s) {
    offer_prefetches(s, v);
    s.output.update()
        .vectorize(s.r.lane_x)
        .unroll(s.r.lane_y)
        .reorder(s.r.cell_y, s.r.cell_x)
        .unroll(s.r.cell_y)
        .never_partition(s.r.z);
    // As every way is read, the strided loads become a dense one that stays within the cell. LLVM takes that
    // apart well for 2 or 3 ways.
    const bool zips =
        p.ways > 3 && std::has_single_bit(static_cast<unsigned>(p.ways * p.lanes)) && p.lanes * width >= 16;
    const Shuffles shuffles = shuffles_for(v);
    if (!zips && shuffles == Shuffles::zips) return;
    if (has_structured_access(target, p.ways) && p.ways < p.lanes) return;
    const Halide::Var woven("woven");
    s.loaded.compute_at(s.output, s.r.cell_y)
        .reorder_storage(s.lane_y, s.lane_x)
        .reorder(s.lane_y, s.lane_x)
        .fuse(s.lane_y, s.lane_x, woven)
        .vectorize(woven, shuffles == Shuffles::unweaving_rounds ? p.lanes : 16 / width)
        .unroll(woven);
    s.passes.push_back(
        transpose_in_registers(s.loaded.name(), {p.lanes, p.ways, vector_bytes(target), 1, shuffles}));
  };
  return d;
}

Declaration streaming(Declaration d) {
  const Variant& v = d.variant;
  const int unit = v.family == Family::rows ? 32 : 64;  // a row's cells follow each other
  const bool fills_lines = v.cells == 0 && run_of(v, kOut) * v.width_in(kOut) % unit == 0;
  if (vector_bytes(v.target) < 32 || !fills_lines) return d;
  d.variant.streams_cells = true;
  d.line = "streaming(" + d.line + ")";
  d.schedule = [schedule = d.schedule, v](Stages& s) {
    schedule(s);
    if (!s.streams.defined()) return;
    const generators::Pass look_ahead =
        can_look_ahead_streaming(v) ? prefetch_rows_ahead("input", s.r.cell_y, s.ahead[kIn], kFirstLevel)
                                    : nullptr;
    s.passes.push_back(mark_streaming_stores(s.output, s.streams, s.group_size, look_ahead));
  };
  return d;
}

Declaration block(Target target, Block p) {
  if (target == baseline || (p.lanes != 16 && p.lanes != 32 && p.lanes != 64) ||
      p.lanes > vector_bytes(target))
    throw std::runtime_error("block takes 16 lanes on NEON, 16 or 32 on AVX2, and also 64 on AVX-512");
  if (p.down && p.lanes != 64) throw std::runtime_error("a block that goes down takes 64 lanes");
  Declaration d = declare_cpu(target, Family::block, Width{1}, p.lanes, 1);
  d.variant.down = p.down;
  if (p.down) d.name += "-down";
  d.line = std::string("block(") + name_of(target) + ", {.lanes = " + to_string(p.lanes) +
           (p.down ? ", .down = true})" : "})");
  d.variant.cost = p.bias / static_cast<float>(p.lanes);  // for each window of a vector
  return d;
}

Declaration strided(Target target, Width width, Strided p) {
  Declaration d = declare_cpu(target, Family::strided, width, p.lanes, p.pixels ? kPixelChannels : 1);
  d.line = schedules::spell("strided", target, width,
                            ".lanes = " + to_string(p.lanes) + (p.pixels ? ", .pixels = true" : ""));
  if (p.pixels) {
    d.layout.access[kOut][kY] = {Access::linear, 1};
    d.layout.cells[kY] = 1;
  }
  for (const Operand operand : {kIn, kOut}) d.layout.access[operand][kX] = {Access::strided};
  const int elements = p.lanes * d.variant.cell[kY];
  estimate(d, elements, d.variant.width, elements, 0.6F);
  d.schedule = [](Stages& s) {
    s.output.update().unroll(s.r.lane_x).unroll(s.r.lane_y).never_partition(s.r.cell_y, s.r.z);
  };
  return d;
}

Declaration gather(Target target, Element element) {
  Declaration d = declare_cpu(target, Family::gather, element, 1, 1);
  estimate(d, 1, element.width, 1, element.number == bits ? 0.8F : 2);  // PReLU converts each by itself
  d.schedule = [](Stages& s) { s.output.update().unroll(s.r.lane_x).unroll(s.r.lane_y); };
  return d;
}

Declaration backward(Target target, Prelu prelu, int lanes, int dy_step) {
  Declaration d = declare_backward(target, prelu.slope == Slope::any ? Family::gather : Family::rows, prelu,
                                   lanes, dy_step);
  // Pairs take a third fewer instructions if they fill a vector.
  d.arithmetic.pairs_bf16 &= dy_step != kAnyStep && 2 * lanes >= vector_bytes(target);
  const int loads = dy_step == kAnyStep ? 2 * lanes : 2;
  // One lane branches on each sign, and has strips of a few elements.
  estimate(d, loads, 2 * lanes * d.variant.width / loads, 1, lanes == 1 ? 6 : 1);
  return d;
}

Declaration strided_prelu(Target target, Prelu prelu, int lanes) {
  Declaration d = declare_cpu(target, Family::strided, prelu, lanes, 1);
  take_lanes_apart(d, {kIn, kOut});
  d.schedule = [](Stages& s) {
    s.output.update().unroll(s.r.lane_y).never_partition(s.r.cell_y, s.r.z);
    scatter_vectors(s, s.output);
  };
  return d;
}

Declaration strided_backward(Target target, Prelu prelu, int lanes) {
  Declaration d = declare_backward(target, Family::strided, prelu, lanes);
  take_lanes_apart(d, {kIn, kGrad, kOut});
  return d;
}

Declaration sum(Target target, Number number) {
  Declaration d = declare_cpu(target, Family::gather, Prelu{number, Slope::none}, 1, 1, Algorithm::sum);
  d.layout.tables = false;
  d.variant.depth[kX] = d.variant.depth[kZ] = 1;
  d.layout.access[kIn][kX] = {Access::linear, 1};
  d.layout.access[kOut][kX] = {Access::strided};
  // With a slope for each element, rounding the sums one by one takes longer than all the rest.
  d.schedule = [](Stages& s) {
    constexpr int kLanes = 8;
    constexpr auto kTail = Halide::TailStrategy::GuardWithIf;
    const Halide::RVar lane("lane");
    s.output.update().split(s.r.cell_x, s.r.cell_x, lane, kLanes, kTail).vectorize(lane);
    s.total.compute_at(s.output, s.r.cell_x).vectorize(s.cell_x, kLanes, kTail);
    s.total.update().vectorize(s.cell_x, kLanes, kTail);
  };
  return d;
}

Declaration convert(Target target, Convert widths, int lanes, int step) {
  return convert_rows("convert", target, widths, lanes, step, 1);
}

Declaration convert_colours(Target target, Convert widths, int lanes, int step) {
  Declaration d = convert_rows("convert_colours", target, widths, lanes, step, kPixelChannels);
  d.layout.access[kIn][kY] = {Access::linear, 1};
  d.layout.cells[kY] = 1;
  return d;
}

void add_conversions(Catalog& catalog, Target target, int lanes) {
  for (const int from : kConvertedWidths) {
    for (const int to : kConvertedWidths) {
      for (const Slope slope : {Slope::uniform, Slope::dense})
        catalog.add(convert(target, {from, to, slope}, lanes));
    }
  }
  catalog.add(with_formulas(Formulas::only_slopes_vary, convert(target, {1, 1, Slope::dense}, lanes)));
}

void add_hot_conversions(Catalog& catalog, Target target, int lanes) {
  const auto add = [&](int from, int to, int step) {
    const Declaration d =
        with_formulas(Formulas::one_conversion, convert(target, {from, to, Slope::uniform}, lanes, step));
    catalog.add(to > from ? streaming(d) : d);  // where most of the bytes are stored
  };
  for (const int wide : {2, 4}) {
    for (const int step : {1, 3, 4}) add(1, wide, step);
    add(wide, 1, 1);
  }
  add(2, 4, 1);
  add(4, 2, 1);
  // Narrower results are bound by their arithmetic, and gain nothing.
  for (const int step : {3, 4}) {
    catalog.add(with_formulas(Formulas::one_conversion,
                              convert_colours(target, {1, 4, Slope::uniform}, lanes / 2, step)));
  }
}

void add_joined_weaves(Catalog& catalog, Target target, int bytes) {
  for (const int width : {1, 2, 4}) {
    const auto add = [&](OtherWays other_ways, int ways) {
      catalog.add(streaming(
          with_ways(other_ways, weave(target, Width{width}, {.ways = ways, .lanes = bytes / width}))));
    };
    add(OtherWays::second_input, 2);
    add(OtherWays::padding, 4);
    if (target != neon) add(OtherWays::padding, 8);  // st4 is its widest
  }
}

void add_fallbacks(Catalog& catalog, Target target) {
  for (const int from : kConvertedWidths) {
    for (const int to : kConvertedWidths)
      catalog.add(convert(target, {from, to, Slope::dense}, 1).as_fallback());
  }
  for (const int width : {1, 2, 4, 8}) catalog.add(gather(target, Width{width}).as_fallback());
  for (const Number number : kNumbers) {
    catalog.add(gather(target, Prelu{number, Slope::any}).as_fallback());
    catalog.add(backward(target, {number, Slope::any}, 1).as_fallback());
    catalog.add(sum(target, number).as_fallback());
  }
}

void add_short_rows(Catalog& catalog, Target target) {
  // Two overlapping moves cover every short row, with no loop and no byte outside it.
  for (const int lanes : {2, 4, 8, 16}) catalog.add(rows(target, Width{1}, {.lanes = lanes, .cells = 2}));
  catalog.add(rows(target, Width{1}, {.lanes = 16, .cells = 1}));  // a 16-byte element
}

void add_stepped_rows(Catalog& catalog, Target target, int bytes) {
  for (const int width : {1, 2, 4, 8}) {
    for (const int step : {0, -1, 2}) {
      const float bias = step == 0 ? 0.5F : 1.F;  // a broadcast's cells wait for no loads
      const Declaration d = rows(target, Width{width}, {.lanes = bytes / width, .bias = bias, .step = step});
      catalog.add(bytes == 64 ? streaming(d) : d);
    }
  }
}

void add_strided_rows(Catalog& catalog, Target target) {
  for (const int width : {1, 2, 4, 8}) catalog.add(strided(target, Width{width}, {.lanes = 4}));
  // Colours into pixels with an alpha. Zen 3 stores neighbours up to 1.6 times as fast as one colour's row.
  for (const int width : {1, 2, 4}) catalog.add(strided(target, Width{width}, {.lanes = 1, .pixels = true}));
}

// More rows than 8 would not have a register each.
void add_gathering_tiles(Catalog& catalog, Target target) {
  for (const int width : {1, 2, 4, 8})
    catalog.add(gathering_tile(target, Width{width}, std::min(8, 32 / width)));
}

void add_strided_backward(Catalog& catalog, Target target, Number number, int lanes) {
  for (const Slope slope : {Slope::uniform, Slope::dense})
    catalog.add(backward(target, {number, slope}, lanes, kAnyStep));
}

void add_strided_prelu(Catalog& catalog, Target target, Number number, int lanes) {
  for (const Slope slope : {Slope::uniform, Slope::dense}) {
    catalog.add(strided_prelu(target, {number, slope}, lanes));
    catalog.add(strided_backward(target, {number, slope}, lanes));
  }
}

void add_prelu(Catalog& catalog, Target target, Number number, int bytes) {
  const int width = width_of(number);
  const int lanes = bytes / width;
  const int wide_lanes = bytes / std::max(width, 4);  // what one vector of the arithmetic holds
  for (const Slope slope : {Slope::uniform, Slope::dense}) {
    const Prelu prelu{number, slope};
    catalog.add(streaming(rows(target, prelu, {.lanes = lanes})));
    catalog.add(backward(target, prelu, wide_lanes, 0));
    // With more accumulators for its one slope, a row goes further between two folds.
    const int longest = slope == Slope::uniform ? 2 * lanes : 2 * wide_lanes;
    for (int cell = wide_lanes; cell <= longest; cell *= 2) {
      const Declaration d = backward(target, prelu, cell);
      const bool stores_halves = cell < lanes || (target == avx2 && number == f16);
      catalog.add(stores_halves ? d : streaming(d));
    }
    if (number == f64) continue;
    // Four rows in a vector take more to join than they save. f16 widens each to half a vector.
    const float bias = target == avx512 && number != f16 ? 1.5F : 1.F;
    catalog.add(tile(target, prelu, {.x = std::min(lanes, 16), .y = 16 / width, .bias = bias}));
    if (target == avx2) catalog.add(tile(target, prelu, {.x = lanes, .y = 16 / width, .down = true}));
    // Those compute on rows of 16 bytes. Rows that fill a vector take a third of the instructions.
    if (bytes > 16) {
      catalog.add(tile(target, prelu, {.x = 8, .y = lanes, .bias = 0.8F}));
      if (slope == Slope::uniform)
        catalog.add(tile(target, prelu, {.x = 8, .y = lanes, .down = true, .bias = 0.8F}));
    }
    // Pixel shuffles by 2 in either layout, and channel shuffles of 2 groups.
    catalog.add(streaming(weave(target, prelu, {.ways = 2, .lanes = lanes})));
    catalog.add(unweave(target, prelu, {.ways = 4, .lanes = lanes}));
  }
  if (number == f64) return;
  for (const int ways : {3, 4})
    catalog.add(weave(target, Prelu{number, Slope::uniform}, {.ways = ways, .lanes = lanes}));
  catalog.add(unweave(target, Prelu{number, Slope::uniform}, {.ways = 2, .lanes = lanes}));
}

}  // namespace riffle::schedules::cpu
