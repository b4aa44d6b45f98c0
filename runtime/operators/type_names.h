// NumPy's and PyTorch's names for Riffle's types.
#pragma once

#include <string_view>
#include <utility>

#include "riffle/tensor.h"

namespace riffle::detail {

inline constexpr std::pair<std::string_view, DType> kLongTypeNames[] = {
    {"bool", boolean},       {"int8", i8},
    {"int16", i16},          {"int32", i32},
    {"int64", i64},          {"uint8", u8},
    {"uint16", u16},         {"uint32", u32},
    {"uint64", u64},         {"float8_e4m3fn", f8e4m3},
    {"float8_e5m2", f8e5m2}, {"float16", f16},
    {"bfloat16", bf16},      {"float32", f32},
    {"float64", f64},        {"complex32", c32},
    {"complex64", c64},      {"complex128", c128}};

}  // namespace riffle::detail
