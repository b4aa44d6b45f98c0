// The one kernel for RGBA images, which Halide cannot address. images.cpp defines its macros.
//
// The output counts as pixels: channels in fours, by a width, by rows. Each of these three axes decodes its
// index into a position in every tensor, as the generated kernels do. A work item makes ROWS pixels of one
// column, and so decodes the channels and the column once.

typedef struct {
  uint magic, shift;
} Divisor;

// A position has two numbers. In a buffer the first is the element's offset. In an image that the loops follow
// they are channel << bits | column, and the row. In any other image the first is the offset in row-major order.
typedef struct {
  uint2 in, slope;
  uint out, unused;
} Position;

typedef struct {
  Position step;
  Divisor divisor;
} Level;

typedef struct {
  uint channels, height, width, bits;
  Divisor by_channels, by_height, by_width;
} Shape;

typedef struct {
  Position start;
  Shape in, slope, out;
  Divisor by_groups;
  uint groups, column_bits;  // work-groups along a row, and log2 of the columns in one
  Level levels[C_DEPTH + W_DEPTH + H_DEPTH + 1];
} Plan;

uint divide(uint n, Divisor d) { return mul_hi(n + n, d.magic) >> d.shift; }

#define DECODE(position, index, first, depth)                  \
  {                                                            \
    uint q = index;                                            \
    _Pragma("unroll") for (int k = 0; k < depth; ++k) {        \
      if (k > 0) q = divide(q, plan.levels[first + k].divisor); \
      position.in += q * plan.levels[first + k].step.in;       \
      position.slope += q * plan.levels[first + k].step.slope; \
      position.out += q * plan.levels[first + k].step.out;     \
    }                                                          \
  }

__constant sampler_t kExact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;

// The pixel's x and y, and the lane.
int3 locate(uint2 at, Shape s, bool followed) {
  uint c, y, w;
  if (followed) {
    c = at.x >> s.bits;
    w = at.x & ((1U << s.bits) - 1);
    y = at.y;
  } else {
    const uint row = divide(at.x, s.by_width);
    const uint plane = divide(row, s.by_height);
    const uint n = divide(plane, s.by_channels);
    w = at.x - row * s.width;
    c = plane - n * s.channels;
    y = row + (n - plane) * s.height;
  }
  return (int3)((c >> 2) * s.width + w, y, c & 3);
}

float read_lane(__read_only image2d_t image, int3 at) {
  const float4 pixel = read_imagef(image, kExact, at.xy);
  const float2 pair = (at.z & 2) ? pixel.zw : pixel.xy;
  return (at.z & 1) ? pair.y : pair.x;
}

// vload_half and vstore_half need no extension.
#if HALF
#define ELEMENT half
#define LOAD(buffer, at) vload_half(at, buffer)
#define STORE(buffer, at, value) vstore_half_rte(value, at, buffer)
#else
#define ELEMENT float
#define LOAD(buffer, at) buffer[at]
#define STORE(buffer, at, value) buffer[at] = value
#endif

// Each of IN, OUT and SLOPE is one of these.
#define NONE 0
#define BUFFER 1
#define IMAGE 2
#define FOLLOWED_IMAGE 3

#if IN == BUFFER
#define IN_TYPE __global const ELEMENT*
#define READ_IN(at) LOAD(in, (at).x)
#else
#define IN_TYPE __read_only image2d_t
#define READ_IN(at) read_lane(in, locate(at, plan.in, IN == FOLLOWED_IMAGE))
#endif

#if SLOPE < IMAGE
#define SLOPE_TYPE __global const ELEMENT*
#define READ_SLOPE(at) LOAD(slope, (at).x)
#else
#define SLOPE_TYPE __read_only image2d_t
#define READ_SLOPE(at) read_lane(slope, locate(at, plan.slope, SLOPE == FOLLOWED_IMAGE))
#endif

#if OUT == BUFFER
#define OUT_TYPE __global ELEMENT*
#else
#define OUT_TYPE __write_only image2d_t
#endif

float rectify(float x, float slope) {
  float product = slope * x;
#if HALF
  ushort bits;  // write_imagef may round towards zero
  vstore_half_rte(product, 0, (half*)&bits);
  product = vload_half(0, (half*)&bits);
#endif
  return x > 0 ? x : product;
}

// The offsets are those of buffers, in bytes.
__kernel void riffle_image(IN_TYPE in, ulong in_offset, OUT_TYPE out, ulong out_offset, SLOPE_TYPE slope,
                           ulong slope_offset, const Plan plan) {
#if IN == BUFFER
  in += in_offset / (HALF ? 2 : 4);
#endif
#if OUT == BUFFER
  out += out_offset / (HALF ? 2 : 4);
#endif
#if SLOPE == BUFFER
  slope += slope_offset / (HALF ? 2 : 4);
#endif
  const uint group = get_group_id(0);
  const uint item = get_local_id(0);
  const uint group_y = divide(group, plan.by_groups);
  const uint x = ((group - group_y * plan.groups) << plan.column_bits) + (item & ((1U << plan.column_bits) - 1));
  const uint first_y = (group_y * ((uint)get_local_size(0) >> plan.column_bits) + (item >> plan.column_bits)) * ROWS;
  const uint quad = divide(x, plan.out.by_width);
  if (4 * quad >= plan.out.channels || first_y >= plan.out.height) return;

  Position column = plan.start;
  DECODE(column, x - quad * plan.out.width, C_DEPTH, W_DEPTH)
  Position lanes[LANES];
#pragma unroll
  for (int i = 0; i < LANES; ++i) {
    lanes[i] = column;
    DECODE(lanes[i], min(4 * quad + i, plan.out.channels - 1), 0, C_DEPTH)
  }

  // Every read comes before the first write, so that all are in flight together.
  float values[ROWS][4];
  uint out_rows[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    Position row = {(uint2)(0), (uint2)(0), 0, 0};
    DECODE(row, min(first_y + r, plan.out.height - 1), C_DEPTH + W_DEPTH, H_DEPTH)
    out_rows[r] = row.out;
#if WHOLE_PIXELS
    const float4 pixel = read_imagef(in, kExact, locate(lanes[0].in + row.in, plan.in, true).xy);
    values[r][0] = pixel.x;
    values[r][1] = pixel.y;
    values[r][2] = pixel.z;
    values[r][3] = pixel.w;
#endif
#pragma unroll
    for (int i = 0; i < LANES; ++i) {
#if !WHOLE_PIXELS
      values[r][i] = READ_IN(lanes[i].in + row.in);
#endif
#if SLOPE != NONE
      values[r][i] = rectify(values[r][i], READ_SLOPE(lanes[i].slope + row.slope));
#endif
    }
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (first_y + r >= plan.out.height) break;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const bool exists = i < LANES && 4 * quad + i < plan.out.channels;
#if OUT == BUFFER
      if (exists) STORE(out, lanes[i < LANES ? i : 0].out + out_rows[r], values[r][i]);
#else
      if (!exists) values[r][i] = 0;
#endif
    }
#if OUT != BUFFER
    write_imagef(out, (int2)(x, first_y + r), (float4)(values[r][0], values[r][1], values[r][2], values[r][3]));
#endif
  }
}
