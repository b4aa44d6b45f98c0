#include "schedules/halide/streaming_stores.h"

#include <cstring>
#include <optional>
#include <utility>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

// In bytes. A marked displacement is this and the store's place in its cell, which is under the reach.
constexpr uint32_t kMark = 0x0d5ea000;
constexpr uint32_t kReach = 0x400;

class MarkStores : public IRMutator {
 public:
  MarkStores(std::string buffer, Expr zero) : buffer_(std::move(buffer)), zero_(std::move(zero)) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const Store* store) override {
    if (store->name != buffer_) return store;
    const Ramp* lanes = store->index.as<Ramp>();
    if (lanes == nullptr) throw std::runtime_error("a streaming store must be a dense vector");
    // LLVM would add the mark to a pointer that it steps, if it could see that the address goes in steps.
    const Expr first = (lanes->base ^ zero_) + static_cast<int>(kMark) / store->value.type().bytes();
    const Expr index = Ramp::make(first, lanes->stride, lanes->lanes);
    return Store::make(store->name, store->value, index, store->param, store->predicate, store->alignment);
  }

 private:
  std::string buffer_;
  Expr zero_;
};

// An unmasked store of a whole ymm or zmm register is: a VEX or EVEX prefix, the opcode, ModRM, perhaps SIB,
// and the displacement. These are the bytes that differ between such stores.
struct VectorStore {
  uint8_t* opcode;
  uint8_t* kind;  // of the prefix: its low two bits, and with EVEX its high bit, tell the element's type
  uint8_t kind_bits;
};

std::optional<VectorStore> store_with_opcode_at(uint8_t* opcode) {
  constexpr uint8_t kVex2 = 0xc5, kVex3 = 0xc4, kEvex = 0x62;
  constexpr uint8_t kUnaligned = 0x11, kAligned = 0x29, kOfIntegers = 0x7f;
  if (*opcode != kUnaligned && *opcode != kAligned && *opcode != kOfIntegers) return {};
  const bool is_plain_evex = (opcode[-1] & 0x9f) == 0x08 && (opcode[-1] & 0x60) != 0;
  if (opcode[-4] == kEvex && (opcode[-3] & 0x0f) == 1 && is_plain_evex) return {{opcode, opcode - 2, 0x83}};
  const bool is_vex = opcode[-2] == kVex2 || (opcode[-3] == kVex3 && (opcode[-2] & 0x1f) == 1);
  if (is_vex && (opcode[-1] & 0x7c) == 0x7c) return {{opcode, opcode - 1, 0x03}};
  return {};
}

std::optional<VectorStore> store_with_displacement_at(uint8_t* displacement) {
  const auto has_displacement = [](uint8_t modrm) { return modrm >> 6 == 2; };
  const auto has_sib = [](uint8_t modrm) { return (modrm & 7) == 4; };
  if (has_displacement(displacement[-2]) && has_sib(displacement[-2])) {
    if (const auto store = store_with_opcode_at(displacement - 3)) return store;
  }
  if (!has_displacement(displacement[-1]) || has_sib(displacement[-1])) return {};
  return store_with_opcode_at(displacement - 2);
}

}  // namespace

generators::Pass mark_streaming_stores(const Halide::Func& output, const Expr& wanted, const Expr& zero,
                                       const generators::Pass& also) {
  const generators::Pass mark = std::make_shared<MarkStores>(output.name(), zero);
  return generators::must_match(generators::where(wanted, also ? generators::in_turn(also, mark) : mark),
                                "mark_streaming_stores");
}

void encode_streaming_stores(std::string& object) {
  constexpr size_t kLongestHead = 7;  // of a store, before its displacement
  constexpr uint8_t kVmovntps = 0x2b;
  auto* const bytes = reinterpret_cast<uint8_t*>(object.data());
  bool found = false;
  for (size_t at = kLongestHead; at + sizeof kMark <= object.size(); ++at) {
    uint32_t displacement = 0;
    std::memcpy(&displacement, bytes + at, sizeof displacement);
    displacement -= kMark;
    if (displacement + kReach >= 2 * kReach) continue;  // LLVM may count from the cell's end
    const std::optional<VectorStore> store = store_with_displacement_at(bytes + at);
    if (!store)
      throw std::runtime_error("byte " + std::to_string(at) + " has a streaming mark, but no vector store");
    *store->opcode = kVmovntps;
    *store->kind &= ~store->kind_bits;
    std::memcpy(bytes + at, &displacement, sizeof displacement);
    found = true;
  }
  if (!found) throw std::runtime_error("encode_streaming_stores matched nothing");
}

}  // namespace riffle::schedules
