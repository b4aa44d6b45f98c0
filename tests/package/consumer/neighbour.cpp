// Riffle beside another Halide library, whose runtime has handlers of the program's own.
#include <HalideRuntime.h>
#include <riffle/riffle.h>

#include <cstdio>
#include <vector>

extern "C" int ramp(halide_buffer_t* output);

int main() {
  static int errors = 0;
  static int loops = 0;
  halide_set_error_handler([](void*, const char*) { ++errors; });
  halide_set_custom_do_par_for([](void* context, halide_task_t task, int first, int count, uint8_t* closure) {
    ++loops;
    return halide_default_do_par_for(context, task, first, count, closure);
  });
  std::vector<int32_t> x(1 << 20);
  std::vector<int32_t> y(x.size());
  halide_dimension_t all(0, 1 << 20, 1);
  halide_buffer_t buffer{0,    nullptr, reinterpret_cast<uint8_t*>(x.data()), 0, halide_type_of<int32_t>(), 1,
                         &all, nullptr};
  const riffle::Tensor in(x.data(), riffle::i32, {1024, 1024});
  const bool right = ramp(&buffer) == 0 && riffle::transpose(in, {y.data(), in.desc()}).ok() && y[1] == 1024;
  const bool refused = !riffle::transpose(in, in).ok() && ramp(nullptr) != 0;
  std::printf("right %d, refused %d, errors %d, loops %d\n", right, refused, errors, loops);
}
