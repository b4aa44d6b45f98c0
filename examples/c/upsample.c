/* The upsampling block of SRResNet, pixel shuffle and then PReLU, in one pass through the C interface.
 *
 *     cc upsample.c $(pkg-config --cflags --libs riffle) -o upsample
 */
#include <riffle/riffle_c.h>
#include <stdio.h>

enum { FACTOR = 2, CHANNELS = 3, HEIGHT = 16, WIDTH = 24 };

static float deep[CHANNELS][FACTOR][FACTOR][HEIGHT][WIDTH];
static float wide[CHANNELS][HEIGHT * FACTOR][WIDTH * FACTOR];
static const float slopes[CHANNELS] = {0.25f, 0.5f, -1.0f};

static riffle_code upsample(void) {
  const int64_t shape[] = {1, (int64_t)CHANNELS * FACTOR * FACTOR, HEIGHT, WIDTH};
  const int64_t slope_shape[] = {CHANNELS};
  const riffle_tensor input = {.memory = {.data = deep}, .dtype = RIFFLE_F32, .rank = 4, .shape = shape};
  const riffle_tensor slope = {
      .memory = {.data = slopes}, .dtype = RIFFLE_F32, .rank = 1, .shape = slope_shape};
  const riffle_memory output = {.data = wide};
  const riffle_device cpu = {.struct_size = sizeof cpu, .backend = RIFFLE_CPU, .threads = 2};

  riffle_chain* chain = NULL;
  riffle_plan* plan = NULL;
  riffle_code code = riffle_chain_create(&input, &chain);
  riffle_chain_pixel_shuffle(chain, FACTOR, RIFFLE_NCHW, RIFFLE_CRD);
  riffle_chain_prelu(chain, &slope, RIFFLE_MODE_CHANNEL, RIFFLE_NCHW);
  if (code == RIFFLE_OK) code = riffle_chain_plan(chain, NULL, &cpu, &plan);
  if (code == RIFFLE_OK) code = riffle_plan_run(plan, &input.memory, &output, &slope.memory, &cpu);
  if (code == RIFFLE_OK) printf("Riffle %s ran %s\n", riffle_version(), riffle_plan_kernel(plan));
  riffle_plan_destroy(plan);
  riffle_chain_destroy(chain);
  return code;
}

int main(void) {
  float* values = (float*)deep;
  for (size_t i = 0; i < sizeof deep / sizeof *values; ++i) values[i] = (float)(i % 101) - 50.0f;

  if (upsample() != RIFFLE_OK) {
    fprintf(stderr, "%s\n", riffle_last_error());
    return 1;
  }

  int wrong = 0;
  for (int c = 0; c < CHANNELS; ++c) {
    for (int h = 0; h < HEIGHT * FACTOR; ++h) {
      for (int w = 0; w < WIDTH * FACTOR; ++w) {
        const float x = deep[c][h % FACTOR][w % FACTOR][h / FACTOR][w / FACTOR];
        wrong += wide[c][h][w] != (x > 0 ? x : slopes[c] * x);
      }
    }
  }
  printf("%d wrong values\n", wrong);
  return wrong != 0;
}
