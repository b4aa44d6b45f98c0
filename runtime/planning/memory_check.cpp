// The checks that need a call's pointers.
#include "operators/error.h"
#include "planning/backend.h"

namespace riffle::detail {
namespace {

using Kind = ConstMemory::Kind;

// Bytes of the address space, or of one OpenCL object.
struct Region {
  const void* object;
  uintptr_t low, high;

  bool meets(const Region& other) const {
    return object == other.object && low < other.high && other.low < high;
  }
};

uintptr_t address_of(ConstMemory memory) {
  return memory.kind() == Kind::pointer ? reinterpret_cast<uintptr_t>(memory.handle()) : memory.offset();
}

Region region_of(ConstMemory memory, Span span) {
  const uintptr_t first = address_of(memory);
  return {memory.kind() == Kind::pointer ? nullptr : memory.handle(), first + span.low, first + span.high};
}

bool is_sound(ConstMemory memory, Kind kind, int alignment, const Region& region) {
  return memory.handle() != nullptr && memory.kind() == kind && (address_of(memory) & (alignment - 1)) == 0 &&
         region.low < region.high;
}

// The usual call, whose few nanoseconds count: pointers to an output that is apart from its inputs.
bool is_plainly_sound(const Footprint& footprint, const Arguments& arguments) {
  const Region output = region_of(arguments.memory[kOut], footprint.span[kOut]);
  const auto is_fine = [&](Operand operand) {
    const Region region = region_of(arguments.memory[operand], footprint.span[operand]);
    return is_sound(arguments.memory[operand], Kind::pointer, footprint.alignment, region) &&
           (operand == kOut || !region.meets(output));
  };
  return is_fine(kOut) && is_fine(kIn) && (footprint.span[kSlope].empty() || is_fine(kSlope));
}

[[gnu::cold]] Status explain(const char* name, ConstMemory memory, Kind kind, int alignment) {
  static constexpr const char* kKinds[] = {"a pointer", "an OpenCL buffer", "an OpenCL image"};
  if (memory.handle() == nullptr) return invalid("%s is null", name);
  if (memory.kind() != kind) {
    return invalid("%s is %s; expected %s", name, kKinds[static_cast<int>(memory.kind())],
                   kKinds[static_cast<int>(kind)]);
  }
  const char* what = kind == Kind::pointer ? "address" : "offset";
  const size_t address = address_of(memory);
  if (address % alignment != 0) {
    return invalid("%s is misaligned: its %s 0x%zx is no multiple of %d", name, what, address, alignment);
  }
  return invalid("%s has the %s 0x%zx, from which its strides lead outside the memory", name, what, address);
}

// The output has passed its own checks.
Status check_extras(const Footprint& footprint, const Arguments& arguments, Kind linear) {
  if (arguments.extra_count != footprint.extras.size()) {
    return invalid(
        "%zu tensors are given to read; expected %zu: the inputs, and each slope and array of values",
        arguments.extra_count + 1, footprint.extras.size() + 1);
  }
  const Region output = region_of(arguments.memory[kOut], footprint.span[kOut]);
  for (size_t i = 0; i < arguments.extra_count; ++i) {
    const Extra& extra = footprint.extras[i];
    if (extra.span.empty()) continue;
    const Region region = region_of(arguments.extras[i], extra.span);
    const Kind kind = extra.is_image ? Kind::cl_image : linear;
    if (!is_sound(arguments.extras[i], kind, extra.alignment, region))
      return explain(extra.name, arguments.extras[i], kind, extra.alignment);
    if (output.meets(region) && share_a_byte(footprint.spacing[kOut], footprint.span[kOut], extra.spacing,
                                             extra.span, static_cast<int64_t>(region.low - output.low)))
      return invalid("the output overlaps %s", extra.name);
  }
  return {};
}

}  // namespace

bool runs_in_place(const Footprint& footprint, const Arguments& arguments) {
  const ConstMemory source = arguments.memory[footprint.backward ? kGrad : kIn];
  const ConstMemory output = arguments.memory[kOut];
  return footprint.may_run_in_place && source.handle() == output.handle() &&
         source.offset() == output.offset();
}

Status check_memory(const Footprint& footprint, const Arguments& arguments, size_t workspace_size,
                    Backend backend) {
  if (!footprint.backward && !footprint.composite && backend != Backend::opencl &&
      is_plainly_sound(footprint, arguments))
    return {};
  const Kind linear = backend == Backend::opencl ? Kind::cl_buffer : Kind::pointer;
  Region regions[kOperands];
  int used[kOperands];
  int count = 0;
  for (int operand = 0; operand < kOperands; ++operand) {
    if (footprint.span[operand].empty()) continue;
    const ConstMemory memory = arguments.memory[operand];
    const Kind kind = footprint.image[operand] ? Kind::cl_image : linear;
    regions[count] = region_of(memory, footprint.span[operand]);
    if (!is_sound(memory, kind, footprint.alignment_of(operand), regions[count])) {
      return explain(footprint.name_of(operand), memory, kind, footprint.alignment_of(operand));
    }
    used[count++] = operand;
  }

  for (int i = 0; i < count; ++i) {
    if (used[i] != kOut && used[i] != kSums) continue;
    for (int j = 0; j < count; ++j) {
      if (j == i || !regions[i].meets(regions[j])) continue;
      if (used[i] == kOut && used[j] == (footprint.backward ? kGrad : kIn) &&
          runs_in_place(footprint, arguments))
        continue;
      if (!share_a_byte(footprint.spacing[used[i]], footprint.span[used[i]], footprint.spacing[used[j]],
                        footprint.span[used[j]], static_cast<int64_t>(regions[j].low - regions[i].low)))
        continue;
      return invalid("%s overlaps %s", footprint.name_of(used[i]), footprint.name_of(used[j]));
    }
  }

  if (footprint.composite) return check_extras(footprint, arguments, linear);
  if (workspace_size == 0) return {};
  const Workspace& workspace = arguments.workspace;
  if (workspace.size < workspace_size) {
    return invalid("the workspace has %zu bytes; expected %zu", workspace.size, workspace_size);
  }
  const Region scratch = region_of(workspace.memory, {0, static_cast<int64_t>(workspace_size)});
  if (!is_sound(workspace.memory, linear, kVectorBytes, scratch)) {
    return explain("the workspace", workspace.memory, linear, kVectorBytes);
  }
  for (int i = 0; i < count; ++i) {
    if (scratch.meets(regions[i])) return invalid("the workspace overlaps %s", footprint.name_of(used[i]));
  }
  return {};
}

}  // namespace riffle::detail
