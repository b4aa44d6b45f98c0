#include "probe.h"

#include "operators/error.h"
#include "operators/tensors.h"

namespace riffle::ort {
namespace {

Status run(const Engine& engine, const std::string& model, bool& agrees) {
  OrtEnv* env = nullptr;  // the process has only one, so this counts one more user of it
  RIFFLE_TRY(engine.call(CreateEnv, kLogFatal, "riffle", &env));
  const auto owned_env = engine.own(env, ReleaseEnv);

  OrtSessionOptions* options = nullptr;
  RIFFLE_TRY(engine.call(CreateSessionOptions, &options));
  const auto owned_options = engine.own(options, ReleaseSessionOptions);
  RIFFLE_TRY(engine.call(SetIntraOpNumThreads, options, 1));
  RIFFLE_TRY(engine.call(SetSessionLogSeverityLevel, options, kLogFatal));
  RIFFLE_TRY(engine.call(SetSessionGraphOptimizationLevel, options, kNoOptimization));

  OrtSession* session = nullptr;
  RIFFLE_TRY(engine.call(CreateSessionFromArray, env, model.data(), model.size(), options, &session));
  const auto owned_session = engine.own(session, ReleaseSession);

  const char* const name = "agrees";
  OrtValue* output = nullptr;
  RIFFLE_TRY(engine.call(Run, session, nullptr, nullptr, nullptr, 0, &name, 1, &output));
  const auto owned_output = engine.own(output, ReleaseValue);
  TensorView answer;
  RIFFLE_TRY(engine.view(output, answer));
  agrees = answer.dtype == boolean && detail::element_count(answer.shape) == 1 &&
           *static_cast<const uint8_t*>(answer.data) != 0;
  return {};
}

}  // namespace

Status check_probe(const Engine& engine, const std::string& model) {
  bool agrees = false;
  const Status status = run(engine, model, agrees);
  if (agrees) return {};
  return detail::error(Code::unsupported,
                       "this model was saved for another block size or other blocked operators than this "
                       "processor and ONNX Runtime have. Save it again here, from the original, with "
                       "python -m riffle.onnx. %s",
                       status.message());
}

}  // namespace riffle::ort
