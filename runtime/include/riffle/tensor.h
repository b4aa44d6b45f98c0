// Views of the caller's tensors. Nothing here owns data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <utility>

struct _cl_mem;  // NOLINT(bugprone-reserved-identifier): OpenCL's own name

namespace riffle {

// Data movement looks only at the size. PReLU takes f16, bf16, f32 and f64. The conversions take the integers
// of 8 and 16 bits, f8e4m3, f8e5m2, f16, bf16 and f32; `f8` names no kind. Later releases may add types.
enum DType : int {
  boolean,
  i8,
  u8,
  f8,
  i16,
  u16,
  f16,
  bf16,
  i32,
  u32,
  f32,
  c32,
  i64,
  u64,
  f64,
  c64,
  c128,
  f8e4m3,
  f8e5m2
};

// 0 and "unknown" for a value that is no DType.
size_t size_of(DType dtype) noexcept;
const char* name_of(DType dtype) noexcept;

inline constexpr size_t kMaxRank = 32;

// A shape, strides or a permutation. A list longer than kMaxRank keeps its size, for the error that
// follows, but only its first kMaxRank values.
class Dims {
 public:
  Dims() noexcept {}  // NOLINT(modernize-use-equals-default): `Dims{}` must not clear the storage
  Dims(std::initializer_list<int64_t> values) noexcept : Dims(values.begin(), values.size()) {}
  template <class Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>
  Dims(const Integer* values, size_t size) noexcept : size_(size) {
    for (size_t i = 0; i < stored(); ++i) values_[i] = static_cast<int64_t>(values[i]);
  }
  // From a std::vector, std::array or the like.
  template <class List, class = decltype(std::declval<const List&>().data())>
  Dims(const List& values) noexcept : Dims(values.data(), values.size()) {}
  Dims(const Dims& other) noexcept : Dims(other.values_, other.size_) {}
  Dims& operator=(const Dims& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment): it is harmless
    size_ = other.size_;
    for (size_t i = 0; i < stored(); ++i) values_[i] = other.values_[i];
    return *this;
  }
  ~Dims() = default;

  size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  const int64_t* data() const noexcept { return values_; }
  const int64_t* begin() const noexcept { return values_; }
  const int64_t* end() const noexcept { return values_ + stored(); }
  int64_t operator[](size_t i) const noexcept { return values_[i]; }
  int64_t& operator[](size_t i) noexcept { return values_[i]; }
  void push_back(int64_t value) noexcept {
    if (size_ < kMaxRank) values_[size_] = value;
    ++size_;
  }

  friend bool operator==(const Dims& a, const Dims& b) noexcept {
    bool same = a.size_ == b.size_;
    for (size_t i = 0; same && i < a.stored(); ++i) same = a[i] == b[i];
    return same;
  }
  friend bool operator!=(const Dims& a, const Dims& b) noexcept { return !(a == b); }

 private:
  size_t stored() const noexcept { return size_ < kMaxRank ? size_ : kMaxRank; }

  size_t size_ = 0;
  int64_t values_[kMaxRank];
};

// An OpenCL buffer; `offset` is the position of the tensor's first element, in bytes.
struct ClBuffer {
  _cl_mem* memory = nullptr;
  size_t offset = 0;
};

// An OpenCL RGBA image of half or float, in the layout of docs/operators.md.
struct ClImage {
  _cl_mem* memory = nullptr;
};

enum class Storage : int { linear, image };

// All that a plan needs to know of a tensor.
struct TensorDesc {
  TensorDesc() noexcept {}  // NOLINT(modernize-use-equals-default): as for Dims
  TensorDesc(DType type, const Dims& extents, const Dims& steps = {}, Storage kind = Storage::linear) noexcept
      : dtype(type), shape(extents), strides(steps), storage(kind) {}

  DType dtype = f32;
  Dims shape;
  Dims strides;  // in elements; empty means dense and row-major
  Storage storage = Storage::linear;
};

// Where a tensor's first element is: a host or CUDA pointer, or an OpenCL object.
template <class Void>
class BasicMemory {
 public:
  enum class Kind : int { pointer, cl_buffer, cl_image };

  BasicMemory() noexcept = default;
  BasicMemory(std::nullptr_t) noexcept {}
  template <class T, std::enable_if_t<std::is_convertible_v<T*, Void*>, int> = 0>
  BasicMemory(T* pointer) noexcept : handle_(pointer) {}
  BasicMemory(_cl_mem* buffer) noexcept : BasicMemory(ClBuffer{buffer}) {}
  BasicMemory(ClBuffer buffer) noexcept
      : handle_(buffer.memory), offset_(buffer.offset), kind_(Kind::cl_buffer) {}
  BasicMemory(ClImage image) noexcept : handle_(image.memory), kind_(Kind::cl_image) {}
  template <class Other, std::enable_if_t<std::is_convertible_v<Other*, Void*>, int> = 0>
  BasicMemory(const BasicMemory<Other>& other) noexcept
      : handle_(other.handle()), offset_(other.offset()), kind_(static_cast<Kind>(other.kind())) {}

  Void* handle() const noexcept { return handle_; }  // the pointer or the cl_mem
  size_t offset() const noexcept { return offset_; }
  Kind kind() const noexcept { return kind_; }

 private:
  Void* handle_ = nullptr;
  size_t offset_ = 0;
  Kind kind_ = Kind::pointer;
};

using Memory = BasicMemory<void>;
using ConstMemory = BasicMemory<const void>;

template <class Void>
class BasicTensor {
 public:
  BasicTensor(BasicMemory<Void> memory, DType dtype, const Dims& shape, const Dims& strides = {}) noexcept
      : memory_(memory), desc_(dtype, shape, strides, storage_of(memory)) {}
  BasicTensor(BasicMemory<Void> memory, const TensorDesc& desc) noexcept
      : BasicTensor(memory, desc.dtype, desc.shape, desc.strides) {}
  template <class Other, std::enable_if_t<std::is_convertible_v<Other*, Void*>, int> = 0>
  BasicTensor(const BasicTensor<Other>& other) noexcept : memory_(other.memory()), desc_(other.desc()) {}

  BasicMemory<Void> memory() const noexcept { return memory_; }
  const TensorDesc& desc() const noexcept { return desc_; }

 private:
  static Storage storage_of(BasicMemory<Void> memory) noexcept {
    return memory.kind() == BasicMemory<Void>::Kind::cl_image ? Storage::image : Storage::linear;
  }

  BasicMemory<Void> memory_;
  TensorDesc desc_;
};

// A Tensor converts to a ConstTensor, which inputs are.
using Tensor = BasicTensor<void>;
using ConstTensor = BasicTensor<const void>;

}  // namespace riffle
