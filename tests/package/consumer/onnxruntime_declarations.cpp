// Compiles only if Riffle's declarations of ONNX Runtime's interface agree with the engine's own header.
#include <onnxruntime_c_api.h>

#include <type_traits>

#include "../../../integrations/onnxruntime/api.h"

namespace riffle::ort {

// A type of the engine's as Riffle spells it: with ints for enums, and with no noexcept.
template <class T, class = void>
struct Spelled {
  using Type = T;
};
template <class T>
using Ours = typename Spelled<T>::Type;
template <class T>
struct Spelled<T, std::enable_if_t<std::is_enum_v<T> && sizeof(T) == sizeof(int)>> {
  using Type = int;
};
template <>
struct Spelled<const OrtCustomOp> {
  using Type = const CustomOp;
};
template <class T>
struct Spelled<T*> {
  using Type = Ours<T>*;
};
template <class Result, class... Arguments, bool kNoexcept>
struct Spelled<Result(Arguments...) noexcept(kNoexcept)> {
  using Type = Ours<Result>(Ours<Arguments>...);
};

#define CHECK_ENTRY(name)                                               \
  static_assert((name).slot * sizeof(void*) == offsetof(OrtApi, name)); \
  static_assert(std::is_same_v<decltype((name).in(nullptr)), Ours<decltype(OrtApi::name)>>)

#define CHECK_MEMBER(Struct, ours, theirs)                                \
  static_assert(offsetof(Struct, ours) == offsetof(Ort##Struct, theirs)); \
  static_assert(std::is_same_v<decltype(Struct::ours), Ours<decltype(Ort##Struct::theirs)>>)

static_assert(kApiVersion <= ORT_API_VERSION);
static_assert(sizeof(CustomOp) == sizeof(OrtCustomOp));
static_assert(kFail == ORT_FAIL && kInvalidArgument == ORT_INVALID_ARGUMENT);
static_assert(kVariadic == INPUT_OUTPUT_VARIADIC);
static_assert(kDefaultMemory == OrtMemTypeDefault);
static_assert(kAnyType == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED);
static_assert(kLogFatal == ORT_LOGGING_LEVEL_FATAL);
static_assert(kNoOptimization == ORT_DISABLE_ALL);

CHECK_MEMBER(ApiBase, get_api, GetApi);
CHECK_MEMBER(ApiBase, get_version_string, GetVersionString);

CHECK_MEMBER(CustomOp, version, version);
CHECK_MEMBER(CustomOp, create_kernel, CreateKernel);
CHECK_MEMBER(CustomOp, get_name, GetName);
CHECK_MEMBER(CustomOp, get_provider, GetExecutionProviderType);
CHECK_MEMBER(CustomOp, get_input_type, GetInputType);
CHECK_MEMBER(CustomOp, get_input_count, GetInputTypeCount);
CHECK_MEMBER(CustomOp, get_output_type, GetOutputType);
CHECK_MEMBER(CustomOp, get_output_count, GetOutputTypeCount);
CHECK_MEMBER(CustomOp, compute, KernelCompute);
CHECK_MEMBER(CustomOp, destroy_kernel, KernelDestroy);
CHECK_MEMBER(CustomOp, get_input_characteristic, GetInputCharacteristic);
CHECK_MEMBER(CustomOp, get_output_characteristic, GetOutputCharacteristic);
CHECK_MEMBER(CustomOp, get_input_memory, GetInputMemoryType);
CHECK_MEMBER(CustomOp, get_least_inputs, GetVariadicInputMinArity);
CHECK_MEMBER(CustomOp, inputs_share_type, GetVariadicInputHomogeneity);
CHECK_MEMBER(CustomOp, get_least_outputs, GetVariadicOutputMinArity);
CHECK_MEMBER(CustomOp, outputs_share_type, GetVariadicOutputHomogeneity);
CHECK_MEMBER(CustomOp, create_kernel_v2, CreateKernelV2);
CHECK_MEMBER(CustomOp, compute_v2, KernelComputeV2);
CHECK_MEMBER(CustomOp, infer_output_shape, InferOutputShapeFn);
CHECK_MEMBER(CustomOp, get_start_version, GetStartVersion);
CHECK_MEMBER(CustomOp, get_end_version, GetEndVersion);
CHECK_MEMBER(CustomOp, get_may_be_in_place, GetMayInplace);
CHECK_MEMBER(CustomOp, release_may_be_in_place, ReleaseMayInplace);
CHECK_MEMBER(CustomOp, get_aliases, GetAliasMap);
CHECK_MEMBER(CustomOp, release_aliases, ReleaseAliasMap);

CHECK_ENTRY(CreateStatus);
CHECK_ENTRY(GetErrorMessage);
CHECK_ENTRY(ReleaseStatus);
CHECK_ENTRY(CreateCustomOpDomain);
CHECK_ENTRY(CustomOpDomain_Add);
CHECK_ENTRY(AddCustomOpDomain);
CHECK_ENTRY(AddSessionConfigEntry);
CHECK_ENTRY(HasSessionConfigEntry);
CHECK_ENTRY(KernelInfoGetAttribute_string);
CHECK_ENTRY(KernelInfoGetAllocator);
CHECK_ENTRY(AllocatorAlloc);
CHECK_ENTRY(AllocatorFree);
CHECK_ENTRY(ReleaseAllocator);
CHECK_ENTRY(KernelContext_GetInputCount);
CHECK_ENTRY(KernelContext_GetInput);
CHECK_ENTRY(KernelContext_GetOutput);
CHECK_ENTRY(KernelContext_ParallelFor);
CHECK_ENTRY(GetTensorMutableData);
CHECK_ENTRY(GetTensorTypeAndShape);
CHECK_ENTRY(GetTensorElementType);
CHECK_ENTRY(GetDimensionsCount);
CHECK_ENTRY(GetDimensions);
CHECK_ENTRY(ReleaseTensorTypeAndShapeInfo);
CHECK_ENTRY(ReleaseValue);
CHECK_ENTRY(CreateEnv);
CHECK_ENTRY(ReleaseEnv);
CHECK_ENTRY(CreateSessionOptions);
CHECK_ENTRY(SetSessionLogSeverityLevel);
CHECK_ENTRY(SetSessionGraphOptimizationLevel);
CHECK_ENTRY(SetIntraOpNumThreads);
CHECK_ENTRY(ReleaseSessionOptions);
CHECK_ENTRY(CreateSessionFromArray);
CHECK_ENTRY(Run);
CHECK_ENTRY(ReleaseSession);

}  // namespace riffle::ort
