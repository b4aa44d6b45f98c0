#include "opencl/memory.h"

#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

// What a call wants of one object.
struct Use {
  const char* name;
  ConstMemory memory;
  bool reads, writes;
  int64_t end;  // in bytes from the memory's offset
  int alignment;
};

// `root` gets the same place as a part of the buffer's parent, if it has one.
Status check_buffer(const Use& use, ConstMemory& root) {
  const auto info = driver().memory_info;
  _cl_mem* const object = object_of(use.memory);
  size_t size = 0;
  RIFFLE_TRY(query(info, object, kMemorySize, size));
  const size_t end = use.memory.offset() + use.end;
  if (end > size) return invalid("%s ends at byte %zu of its buffer, which has %zu", use.name, end, size);
  ClBuffer parent;
  RIFFLE_TRY(query(info, object, kMemoryParent, parent.memory));
  if (parent.memory == nullptr) return {};
  RIFFLE_TRY(query(info, object, kMemoryOffset, parent.offset));
  root = ClBuffer{parent.memory, parent.offset + use.memory.offset()};
  return {};
}

Status check_host_pointer(const Use& use, uintptr_t& hosts) {
  uintptr_t host = 0;
  RIFFLE_TRY(query(driver().memory_info, object_of(use.memory), kMemoryHostPointer, host));
  hosts |= host;
  if (host % use.alignment == 0) return {};
  return invalid("%s is misaligned: its buffer's host pointer 0x%zx is no multiple of %d", use.name,
                 static_cast<size_t>(host), use.alignment);
}

Status check_object(const Use& use, const Place& place, ConstMemory& root, uintptr_t& hosts) {
  const auto info = driver().memory_info;
  _cl_mem* const object = object_of(use.memory);
  uint32_t type = 0;
  uint64_t flags = 0;
  _cl_context* context = nullptr;
  if (const Status status = query(info, object, kMemoryType, type); !status.ok()) {
    return invalid("%s is no OpenCL memory object: %s", use.name, status.message());
  }
  RIFFLE_TRY(query(info, object, kMemoryFlags, flags));
  RIFFLE_TRY(query(info, object, kMemoryContext, context));
  const bool image = use.memory.kind() == ConstMemory::Kind::cl_image;
  if (type != (image ? kImage2dType : kBufferType))
    return invalid("%s is not an OpenCL %s", use.name, image ? "image2d" : "buffer");
  if (context != place.context) return invalid("%s belongs to another context than the queue", use.name);
  if (use.writes && (flags & kReadOnly) != 0) return invalid("%s is CL_MEM_READ_ONLY", use.name);
  if (use.reads && (flags & kWriteOnly) != 0) return invalid("%s is CL_MEM_WRITE_ONLY", use.name);
  if (image) return {};
  if ((flags & kUseHostPointer) != 0) RIFFLE_TRY(check_host_pointer(use, hosts));
  return check_buffer(use, root);
}

}  // namespace

Status check_objects(const Footprint& footprint, const Arguments& arguments, size_t workspace_size,
                     const Place& place, uintptr_t& hosts) {
  Arguments roots = arguments;
  for (int operand = 0; operand < kOperands; ++operand) {
    const Span span = footprint.span[operand];
    if (span.empty()) continue;
    const bool writes = operand == kOut || operand == kSums;
    const Use use{footprint.name_of(operand),     arguments.memory[operand], !writes, writes, span.high,
                  footprint.alignment_of(operand)};
    RIFFLE_TRY(check_object(use, place, roots.memory[operand], hosts));
  }
  std::vector<ConstMemory> extras(arguments.extras, arguments.extras + footprint.extras.size());
  roots.extras = extras.data();
  for (size_t i = 0; i < extras.size(); ++i) {
    const Extra& extra = footprint.extras[i];
    if (!extra.span.empty())
      RIFFLE_TRY(check_object({extra.name, extras[i], true, false, extra.span.high, extra.alignment}, place,
                              extras[i], hosts));
  }
  if (workspace_size != 0) {
    ConstMemory root = arguments.workspace.memory;
    const Use use{"the workspace", root, true, true, static_cast<int64_t>(workspace_size), kVectorBytes};
    RIFFLE_TRY(check_object(use, place, root, hosts));
    roots.workspace.memory = ClBuffer{object_of(root), root.offset()};
  }
  return check_memory(footprint, roots, workspace_size, Backend::opencl);
}

}  // namespace riffle::detail::opencl
