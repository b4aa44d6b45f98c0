#include "opencl/memory.h"

#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

Status check_buffer(const char* name, ConstMemory memory, Span span, ClBuffer& root) {
  const auto info = driver().memory_info;
  size_t size = 0;
  RIFFLE_TRY(query(info, object_of(memory), kMemorySize, size));
  const size_t end = memory.offset() + span.high;
  if (end > size) return invalid("%s ends at byte %zu of its buffer, which has %zu", name, end, size);
  RIFFLE_TRY(query(info, object_of(memory), kMemoryParent, root.memory));
  if (root.memory != nullptr) RIFFLE_TRY(query(info, object_of(memory), kMemoryOffset, root.offset));
  root = {root.memory == nullptr ? object_of(memory) : root.memory, root.offset + memory.offset()};
  return {};
}

Status check_object(const char* name, ConstMemory memory, const Place& place, bool reads, bool writes) {
  const auto info = driver().memory_info;
  uint32_t type = 0;
  uint64_t flags = 0;
  _cl_context* context = nullptr;
  if (const Status status = query(info, object_of(memory), kMemoryType, type); !status.ok()) {
    return invalid("%s is no OpenCL memory object: %s", name, status.message());
  }
  RIFFLE_TRY(query(info, object_of(memory), kMemoryFlags, flags));
  RIFFLE_TRY(query(info, object_of(memory), kMemoryContext, context));
  const bool image = memory.kind() == ConstMemory::Kind::cl_image;
  if (type != (image ? kImage2dType : kBufferType))
    return invalid("%s is not an OpenCL %s", name, image ? "image2d" : "buffer");
  if (context != place.context) return invalid("%s belongs to another context than the queue", name);
  if (writes && (flags & kReadOnly) != 0) return invalid("%s is CL_MEM_READ_ONLY", name);
  if (reads && (flags & kWriteOnly) != 0) return invalid("%s is CL_MEM_WRITE_ONLY", name);
  return {};
}

}  // namespace

Status check_objects(const Footprint& footprint, const Arguments& arguments, size_t workspace_size,
                     const Place& place, Arguments& roots) {
  roots = arguments;
  for (int operand = 0; operand < kOperands; ++operand) {
    if (footprint.span[operand].empty()) continue;
    const char* name = footprint.name_of(operand);
    const bool writes = operand == kOut || operand == kSums;
    RIFFLE_TRY(check_object(name, arguments.memory[operand], place, !writes, writes));
    if (footprint.image[operand]) continue;
    ClBuffer root;
    RIFFLE_TRY(check_buffer(name, arguments.memory[operand], footprint.span[operand], root));
    roots.memory[operand] = root;
  }
  if (workspace_size != 0) {
    ClBuffer root;
    RIFFLE_TRY(check_object("the workspace", arguments.workspace.memory, place, true, true));
    RIFFLE_TRY(check_buffer("the workspace", arguments.workspace.memory,
                            {0, static_cast<int64_t>(workspace_size)}, root));
    roots.workspace.memory = root;
  }
  return check_memory(footprint, roots, workspace_size, Backend::opencl);
}

}  // namespace riffle::detail::opencl
