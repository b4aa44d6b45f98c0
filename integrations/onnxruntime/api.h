// The little of ONNX Runtime's C interface that Riffle uses, so that the build needs none of its files.
// tests/package/consumer/onnxruntime_declarations.cpp checks each line against the real header.
#pragma once

#include <cstddef>
#include <cstdint>

// The engine's own handle types.
struct OrtAllocator;
struct OrtApi;
struct OrtCustomOpDomain;
struct OrtEnv;
struct OrtKernelContext;
struct OrtKernelInfo;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtShapeInferContext;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtValue;

namespace riffle::ort {

// That of release 1.23. Later releases only append to the tables below. In earlier ones, a library cannot
// open the probe's session inside a Python process.
inline constexpr uint32_t kApiVersion = 23;

// The engine's enums are ints here.
inline constexpr int kFail = 1, kInvalidArgument = 2;  // OrtErrorCode
inline constexpr int kVariadic = 2;                    // OrtCustomOpInputOutputCharacteristic
inline constexpr int kDefaultMemory = 0;               // OrtMemType
inline constexpr int kAnyType = 0;                     // ONNXTensorElementDataType
inline constexpr int kLogFatal = 4;                    // OrtLoggingLevel
inline constexpr int kNoOptimization = 0;              // GraphOptimizationLevel

// OrtApiBase.
struct ApiBase {
  const OrtApi* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};

// OrtCustomOp.
struct CustomOp {
  uint32_t version;
  void* (*create_kernel)(const CustomOp*, const OrtApi*, const OrtKernelInfo*);
  const char* (*get_name)(const CustomOp*);
  const char* (*get_provider)(const CustomOp*);
  int (*get_input_type)(const CustomOp*, size_t);
  size_t (*get_input_count)(const CustomOp*);
  int (*get_output_type)(const CustomOp*, size_t);
  size_t (*get_output_count)(const CustomOp*);
  void (*compute)(void* kernel, OrtKernelContext*);
  void (*destroy_kernel)(void* kernel);
  int (*get_input_characteristic)(const CustomOp*, size_t);
  int (*get_output_characteristic)(const CustomOp*, size_t);
  int (*get_input_memory)(const CustomOp*, size_t);
  int (*get_least_inputs)(const CustomOp*);
  int (*inputs_share_type)(const CustomOp*);
  int (*get_least_outputs)(const CustomOp*);
  int (*outputs_share_type)(const CustomOp*);
  OrtStatus* (*create_kernel_v2)(const CustomOp*, const OrtApi*, const OrtKernelInfo*, void** kernel);
  OrtStatus* (*compute_v2)(void* kernel, OrtKernelContext*);
  OrtStatus* (*infer_output_shape)(const CustomOp*, OrtShapeInferContext*);
  int (*get_start_version)(const CustomOp*);
  int (*get_end_version)(const CustomOp*);
  size_t (*get_may_be_in_place)(int**, int**);
  void (*release_may_be_in_place)(int*, int*);
  size_t (*get_aliases)(int**, int**);
  void (*release_aliases)(int*, int*);
};

// A member of OrtApi, which is a table of function pointers.
template <class Signature>
struct Entry {
  Signature* in(const OrtApi* api) const {
    return reinterpret_cast<Signature*>(reinterpret_cast<void (*const*)()>(api)[slot]);
  }

  size_t slot;
};

// By the engine's names.
template <class... Arguments>
using Fallible = Entry<OrtStatus*(Arguments...)>;
template <class Object>
using Release = Entry<void(Object*)>;

inline constexpr Fallible<int, const char*> CreateStatus{0};
inline constexpr Entry<const char*(const OrtStatus*)> GetErrorMessage{2};
inline constexpr Release<OrtStatus> ReleaseStatus{93};

inline constexpr Fallible<const char*, OrtCustomOpDomain**> CreateCustomOpDomain{26};
inline constexpr Fallible<OrtCustomOpDomain*, const CustomOp*> CustomOpDomain_Add{27};
inline constexpr Fallible<OrtSessionOptions*, OrtCustomOpDomain*> AddCustomOpDomain{28};
inline constexpr Fallible<OrtSessionOptions*, const char*, const char*> AddSessionConfigEntry{130};
inline constexpr Fallible<const OrtSessionOptions*, const char*, int*> HasSessionConfigEntry{237};

inline constexpr Fallible<const OrtKernelInfo*, const char*, char*, size_t*> KernelInfoGetAttribute_string{
    87};
inline constexpr Fallible<const OrtKernelInfo*, int, OrtAllocator**> KernelInfoGetAllocator{278};
inline constexpr Fallible<OrtAllocator*, size_t, void**> AllocatorAlloc{75};
inline constexpr Fallible<OrtAllocator*, void*> AllocatorFree{76};
inline constexpr Release<OrtAllocator> ReleaseAllocator{132};

inline constexpr Fallible<const OrtKernelContext*, size_t*> KernelContext_GetInputCount{88};
inline constexpr Fallible<const OrtKernelContext*, size_t, const OrtValue**> KernelContext_GetInput{90};
inline constexpr Fallible<OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**>
    KernelContext_GetOutput{91};
inline constexpr Fallible<const OrtKernelContext*, void (*)(void*, size_t), size_t, size_t, void*>
    KernelContext_ParallelFor{274};

inline constexpr Fallible<OrtValue*, void**> GetTensorMutableData{51};
inline constexpr Fallible<const OrtValue*, OrtTensorTypeAndShapeInfo**> GetTensorTypeAndShape{65};
inline constexpr Fallible<const OrtTensorTypeAndShapeInfo*, int*> GetTensorElementType{60};
inline constexpr Fallible<const OrtTensorTypeAndShapeInfo*, size_t*> GetDimensionsCount{61};
inline constexpr Fallible<const OrtTensorTypeAndShapeInfo*, int64_t*, size_t> GetDimensions{62};
inline constexpr Release<OrtTensorTypeAndShapeInfo> ReleaseTensorTypeAndShapeInfo{99};
inline constexpr Release<OrtValue> ReleaseValue{96};

inline constexpr Fallible<int, const char*, OrtEnv**> CreateEnv{3};
inline constexpr Release<OrtEnv> ReleaseEnv{92};
inline constexpr Fallible<OrtSessionOptions**> CreateSessionOptions{10};
inline constexpr Fallible<OrtSessionOptions*, int> SetSessionLogSeverityLevel{22};
inline constexpr Fallible<OrtSessionOptions*, int> SetSessionGraphOptimizationLevel{23};
inline constexpr Fallible<OrtSessionOptions*, int> SetIntraOpNumThreads{24};
inline constexpr Release<OrtSessionOptions> ReleaseSessionOptions{100};
inline constexpr Fallible<const OrtEnv*, const void*, size_t, const OrtSessionOptions*, OrtSession**>
    CreateSessionFromArray{8};
inline constexpr Fallible<OrtSession*, const OrtRunOptions*, const char* const*, const OrtValue* const*,
                          size_t, const char* const*, size_t, OrtValue**>
    Run{9};
inline constexpr Release<OrtSession> ReleaseSession{95};

}  // namespace riffle::ort
