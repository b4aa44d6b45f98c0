// What the generators share: their inputs, and the stages that they hand to a schedule.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "Halide.h"
#include "generators/box.h"
#include "generators/brick.h"
#include "generators/number.h"
#include "schedules/halide/internals.h"
#include "schedules/halide/paired_bf16.h"

namespace riffle::generators {

// A stage that takes one of several values, for the same reason at every point.
struct Alternatives {
  Halide::Func func;
  std::vector<Halide::Expr> conditions;

  // After the stage's other directives: only the chosen value is computed.
  void branch() {
    for (const Halide::Expr& condition : conditions) func.specialize(condition);
  }
};

// The parts of an algorithm that a schedule arranges.
struct Stages {
  // Functions of a point: the input's element, and the element to store.
  Halide::Var lane_x{"lane_x"}, lane_y{"lane_y"}, cell_x{"cell_x"}, cell_y{"cell_y"}, z{"z"};
  Halide::Func loaded{"loaded"}, value{"value"};
  Halide::Var place{"place"};
  // A brick: the input's element at a place of cell_y and z. A skewed tile: a word at a place of a row.
  Halide::Func shared{"shared"};
  Halide::Func gradient{"gradient"};  // backward: dy's element
  Halide::Func total{"total"};        // sum: one update over `terms`
  Halide::RDom terms;
  std::vector<Alternatives> choices;  // convert: between `loaded` and `value`
  std::vector<Halide::Expr> usual;    // convert: conditions that settle every choice
  std::vector<Halide::Func> of_row;   // convert, on a CPU: the terms, if they do not depend on x
  Halide::Func reader = value;        // of `loaded`
  Halide::Expr is_fill;               // convert, on a GPU: the input must not be read

  // Each of these has one update, which stores at every point: loops over r.
  Halide::Func output, sums;
  struct Loops {
    Halide::RVar lane_x, lane_y, cell_x, cell_y, z;
  } r;
  // A skewed tile: the cells that cross an end of their row, and their loops.
  Halide::Func ends;
  Loops r_ends;

  Halide::Expr group_size;  // threads in a GPU block, where the launch decides
  // CPU: whether the plan wants each cell to prefetch the lines that it stores to, or to store past the
  // caches. A checked kernel has neither, as they leave no bounds to check.
  Halide::Expr prefetches, streams;
  Halide::Expr ahead[2];     // likewise: how far ahead to prefetch the input and the output
  std::vector<Pass> passes;  // run at the end of lowering
};

struct Specification {
  detail::Variant variant;
  Layout layout;
  Arithmetic arithmetic;
  bool checked = false;
  std::function<void(Stages&)> schedule;
};

template <class Derived>
class Kernel : public Halide::Generator<Derived> {
 public:
  using Flat = Halide::Buffer<void, 1>;

  Halide::GeneratorInput<Flat> input{"input"};
  Halide::GeneratorInput<Flat> slope{"slope"};
  Halide::GeneratorInput<Flat> grad{"grad"};
  Halide::GeneratorInput<Halide::Buffer<int32_t, 2>> table{"table"};
  Halide::GeneratorInput<int32_t[]> scalars{"scalars"};
  Halide::GeneratorOutput<Flat> output{"output"};

  static Generator make(const Specification& specification, const Halide::Target& target) {
    auto generator = Derived::create(Halide::GeneratorContext(target), "riffle", "riffle");
    generator->spec = specification;
    return generator;
  }

  void schedule() {
    for (const Halide::Func& f : {stages.output, stages.sums, stages.ends}) {
      if (f.defined() && f.has_update_definition()) declare_independent(f);
    }
    spec.schedule(stages);
    for (const auto& pass : stages.passes) this->get_pipeline().add_custom_lowering_pass(pass.get(), nullptr);
  }

 protected:
  Halide::Type element_type() const { return storage_type(spec.variant.number, spec.variant.width); }
  Halide::Type sum_type() const {
    return Halide::Float(8 * detail::width_of(detail::accumulator_of(spec.variant.number)));
  }

  void declare(const Halide::Type& input_type) {
    declare(input_type, storage_type(spec.variant.number, spec.variant.width_in(detail::kOut)));
  }

  void declare(const Halide::Type& input_type, const Halide::Type& output_type) {
    input.set_type(input_type);
    const Halide::Type slope_type = spec.variant.wide_slopes ? Halide::Float(32) : element_type();
    slope.set_type(slope_type);
    grad.set_type(slope_type);  // a kernel that has no use for it gets the slopes there
    output.set_type(output_type);
    scalars.set_array_size(detail::scalar_count(spec.variant));
  }

  Box make_box() {
    table.dim(0).set_bounds(0, detail::table_row(spec.variant));
    table.dim(1).set_bounds(0, detail::kOperands).set_stride(detail::table_row(spec.variant));
    constrain(input, detail::kIn);
    constrain(slope, detail::kSlope);
    constrain(grad, detail::kGrad);
    Box box(spec.variant, spec.layout, {scalars.begin(), scalars.end()}, table, spec.checked);
    if (spec.checked) this->add_requirement(box.extents_fit(), "the extents do not suit the kernel");
    stages.group_size = box.scalar(detail::kGroupSize);
    if (spec.checked) return box;
    stages.prefetches = box.scalar(detail::kOption) == int{detail::kPrefetchingStores};
    stages.streams = box.scalar(detail::kOption) == int{detail::kStreamingStores};
    for (int side = 0; side < detail::kAheadScalars && spec.variant.reads_table(); ++side)
      stages.ahead[side] = box.scalar(detail::first_ahead_scalar(spec.variant) + side);
    return box;
  }

  template <class Buffer>
  void constrain(Buffer& buffer, detail::Operand operand) {
    buffer.dim(0).set_min(0);
    buffer.set_host_alignment(spec.layout.alignment[operand] * buffer.type().bytes());
  }

  // An output is written only where an update stores: its other elements stay as they are.
  Halide::Func leave_untouched(Halide::GeneratorOutput<Flat>& buffer, detail::Operand operand) {
    buffer(Halide::Var("i")) = Halide::undef(buffer.type());
    constrain(buffer, operand);
    return buffer;
  }

  Halide::Expr to_store(const Halide::Expr& value, const Box& box, const Point& point) const {
    if (!spec.layout.stores_once) return value;
    return select(box.first_visit(detail::kX, point), value, Halide::undef(value.type()));
  }

  Point any_point() const { return {stages.lane_x, stages.lane_y, stages.cell_x, stages.cell_y, stages.z}; }

  Point every_point(const Box& box) {
    const Halide::RDom r = box.points();
    stages.r = {r[0], r[1], r[2], r[3], r[4]};
    return {r[0], r[1], r[2], r[3], r[4]};
  }

  template <class Buffer>
  static auto at(Buffer& buffer, detail::Operand operand, const Box& box, const Point& point) {
    return buffer(box.offset(operand, point, buffer.dim(0).extent()));
  }

  Halide::Expr input_at(const Box& box, const Point& point) {
    if (spec.variant.family != detail::Family::brick) return at(input, detail::kIn, box, point);
    const Brick brick(box);
    stages.shared(stages.place, stages.cell_y, stages.z) =
        input(brick.offset_in_input(stages.place, any_point(), input.dim(0).extent()));
    return stages.shared(brick.place_of(point), point.cell_y, point.z);
  }

  Halide::Expr wide(const Halide::Expr& stored) const {
    return widen(stored, spec.variant.number, spec.arithmetic);
  }

  Halide::Expr product(const Halide::Expr& a, const Halide::Expr& b) {
    if (spec.arithmetic.pairs_bf16) stages.passes.push_back(expand_paired_products());
    return multiply(a, b, spec.variant.number, spec.arithmetic);
  }

  Specification spec;
  Stages stages;
};

Generator make_move(const Specification& specification, const Halide::Target& target);
Generator make_skewed_tile(const Specification& specification, const Halide::Target& target);
Generator make_backward(const Specification& specification, const Halide::Target& target);
Generator make_convert(const Specification& specification, const Halide::Target& target);
Generator make_sum(const Specification& specification, const Halide::Target& target);

}  // namespace riffle::generators
