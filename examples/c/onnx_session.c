/* Runs a model that `python -m riffle.onnx` has saved, on an input of f32 ramps, and prints the output's sum.
 *
 *   onnx_session LIBRARY MODEL INPUT OUTPUT N C H W
 *
 * It needs ONNX Runtime's header and library, and nothing of Riffle's but LIBRARY, libriffle_onnxruntime.so.
 */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static size_t elements_of(OrtValue* tensor, float** data) {
  OrtTensorTypeAndShapeInfo* info = NULL;
  size_t count = 0;
  check(ort->GetTensorMutableData(tensor, (void**)data));
  check(ort->GetTensorTypeAndShape(tensor, &info));
  check(ort->GetTensorShapeElementCount(info, &count));
  ort->ReleaseTensorTypeAndShapeInfo(info);
  return count;
}

int main(int argc, char** argv) {
  if (argc != 9) {
    fprintf(stderr, "usage: onnx_session LIBRARY MODEL INPUT OUTPUT N C H W\n");
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(ort->CreateSessionOptions(&options));
  check(ort->RegisterCustomOpsLibrary_V2(options, argv[1])); /* the one line for Riffle */
  check(ort->CreateSession(env, argv[2], options, &session));

  OrtAllocator* allocator = NULL;
  OrtValue *x = NULL, *y = NULL;
  int64_t shape[4];
  float* data = NULL;
  for (int axis = 0; axis < 4; ++axis) shape[axis] = strtol(argv[5 + axis], NULL, 10);
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateTensorAsOrtValue(allocator, shape, 4, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  for (size_t i = elements_of(x, &data); i-- > 0;) data[i] = (float)(i % 7) - 3;

  const char *input = argv[3], *output = argv[4];
  const OrtValue* inputs[] = {x};
  check(ort->Run(session, NULL, &input, inputs, 1, &output, 1, &y));
  double sum = 0;
  for (size_t i = elements_of(y, &data); i-- > 0;) sum += data[i];
  printf("%.9g\n", sum);

  ort->ReleaseValue(x);
  ort->ReleaseValue(y);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}
