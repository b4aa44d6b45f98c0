// The operator library's one entry point, and the operator riffle.Chain as the engine sees it.
#include <map>
#include <new>

#include "chain.h"
#include "operators/error.h"

namespace riffle::ort {
namespace {

// Nothing may be thrown into the engine.
template <class Work>
OrtStatus* guarded(const Engine& engine, Work work) noexcept {
  try {
    return engine.to_engine(work());
  } catch (const std::bad_alloc&) {
    return engine.to_engine({Code::out_of_memory, "out of memory"});
  }
}

OrtStatus* create(const CustomOp* /*op*/, const OrtApi* api, const OrtKernelInfo* info, void** kernel) {
  const Engine engine(api);
  return guarded(engine, [&]() -> Status {
    auto chain = std::make_unique<Chain>(engine);
    RIFFLE_TRY(chain->load(info));
    *kernel = chain.release();
    return {};
  });
}

OrtStatus* compute(void* kernel, OrtKernelContext* context) {
  Chain& chain = *static_cast<Chain*>(kernel);
  return guarded(chain.engine(), [&] { return chain.compute(context); });
}

// Any inputs and outputs of any types. The engine then infers nothing, and takes the model's word.
CustomOp describe_chain() {
  CustomOp op{kApiVersion};
  op.get_name = [](const CustomOp*) { return "Chain"; };
  op.get_provider = [](const CustomOp*) { return "CPUExecutionProvider"; };
  op.get_input_count = op.get_output_count = [](const CustomOp*) -> size_t { return 1; };
  op.get_input_type = op.get_output_type = [](const CustomOp*, size_t) { return kAnyType; };
  op.get_input_characteristic =
      op.get_output_characteristic = [](const CustomOp*, size_t) { return kVariadic; };
  op.get_least_inputs = op.get_least_outputs = [](const CustomOp*) { return 1; };
  op.inputs_share_type = op.outputs_share_type = [](const CustomOp*) { return 0; };
  op.get_input_memory = [](const CustomOp*, size_t) { return kDefaultMemory; };
  op.create_kernel_v2 = create;
  op.compute_v2 = compute;
  op.destroy_kernel = [](void* kernel) { delete static_cast<Chain*>(kernel); };
  return op;
}

// One for each copy of the engine in the process. Sessions may use it until the very end, so it is never
// freed.
Status find_domain(const OrtApi* api, OrtCustomOpDomain*& found) {
  static const CustomOp chain = describe_chain();
  static auto* const domains = new std::map<const OrtApi*, OrtCustomOpDomain*>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  OrtCustomOpDomain*& domain = (*domains)[api];
  if (domain == nullptr) {
    OrtCustomOpDomain* made = nullptr;
    RIFFLE_TRY(Engine(api).call(CreateCustomOpDomain, "riffle", &made));
    RIFFLE_TRY(Engine(api).call(CustomOpDomain_Add, made, &chain));
    domain = made;
  }
  found = domain;
  return {};
}

// The engine refuses options that have one operator twice.
Status register_once(const OrtApi* api, OrtSessionOptions* options) {
  constexpr const char* kMark = "riffle.registered";
  const Engine engine(api);
  int is_registered = 0;
  RIFFLE_TRY(engine.call(HasSessionConfigEntry, options, kMark, &is_registered));
  if (is_registered != 0) return {};
  OrtCustomOpDomain* domain = nullptr;
  RIFFLE_TRY(find_domain(api, domain));
  RIFFLE_TRY(engine.call(AddCustomOpDomain, options, domain));
  return engine.call(AddSessionConfigEntry, options, kMark, "1");
}

}  // namespace
}  // namespace riffle::ort

extern "C" [[gnu::visibility("default")]] OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                                                       const riffle::ort::ApiBase* base) {
  using namespace riffle;
  const OrtApi* api = base->get_api(ort::kApiVersion);
  if (api == nullptr) {
    return ort::Engine(base->get_api(1))
        .to_engine(detail::error(Code::unsupported, "ONNX Runtime is %s; expected 1.%u or later",
                                 base->get_version_string(), ort::kApiVersion));
  }
  return ort::guarded(ort::Engine(api), [&] { return ort::register_once(api, options); });
}
