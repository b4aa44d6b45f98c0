/* Riffle's C interface (C99). It mirrors riffle.h; docs/api.md is the manual of both.
 *
 * A function that fails returns a code other than RIFFLE_OK, and leaves its message for riffle_last_error().
 * Its outputs are untouched, except that earlier launches may have run before a driver's failure. Later
 * releases may add functions and constants, and fields at the end of riffle_device; the other structs are
 * final. */
#ifndef RIFFLE_RIFFLE_C_H_
#define RIFFLE_RIFFLE_C_H_

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RIFFLE_MAX_RANK 32

typedef int32_t riffle_code;
enum {
  RIFFLE_OK,
  RIFFLE_INVALID_ARGUMENT,
  RIFFLE_UNSUPPORTED,
  RIFFLE_UNAVAILABLE,
  RIFFLE_DEVICE_ERROR,
  RIFFLE_OUT_OF_MEMORY
};

typedef int32_t riffle_dtype;
enum {
  RIFFLE_BOOL,
  RIFFLE_I8,
  RIFFLE_U8,
  RIFFLE_F8,
  RIFFLE_I16,
  RIFFLE_U16,
  RIFFLE_F16,
  RIFFLE_BF16,
  RIFFLE_I32,
  RIFFLE_U32,
  RIFFLE_F32,
  RIFFLE_C32,
  RIFFLE_I64,
  RIFFLE_U64,
  RIFFLE_F64,
  RIFFLE_C64,
  RIFFLE_C128,
  RIFFLE_F8E4M3,
  RIFFLE_F8E5M2
};

typedef int32_t riffle_layout;
enum { RIFFLE_NCHW, RIFFLE_NHWC };

typedef int32_t riffle_order;
enum { RIFFLE_CRD, RIFFLE_DCR };

typedef int32_t riffle_mode;
enum { RIFFLE_MODE_CHANNEL, RIFFLE_MODE_SCALAR, RIFFLE_MODE_ELEMENT, RIFFLE_MODE_BROADCAST };

typedef int32_t riffle_rounding;
enum { RIFFLE_EVEN, RIFFLE_HALF_UP, RIFFLE_TRUNCATE };

typedef int32_t riffle_backend;
enum { RIFFLE_CPU, RIFFLE_CUDA, RIFFLE_OPENCL };

typedef int32_t riffle_memory_kind;
enum {
  RIFFLE_POINTER, /* to the memory of whichever device runs the call */
  RIFFLE_CL_BUFFER,
  RIFFLE_CL_IMAGE,
  RIFFLE_HOST_POINTER, /* a call on another back end is refused */
  RIFFLE_CUDA_POINTER  /* likewise */
};

/* Where a tensor's first element is. Riffle writes through `data` only where the tensor is an output. */
typedef struct riffle_memory {
  const void* data; /* a pointer or a cl_mem */
  size_t offset;    /* in bytes; 0 for an image */
  riffle_memory_kind kind;
} riffle_memory;

/* A view. Planning reads nothing of `memory` but its kind. */
typedef struct riffle_tensor {
  riffle_memory memory;
  riffle_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in elements; NULL means dense and row-major */
} riffle_tensor;

/* A parameter of a conversion: one value, or one for each index of an axis. */
typedef struct riffle_values {
  size_t size;
  const float*
      numbers; /* up to 4, which are copied; NULL: a dense f32 array that riffle_plan_run_with is given */
} riffle_values;

/* Where a call runs. NULL stands for the CPU with all its cores. Zero is every field's default. */
typedef struct riffle_device {
  size_t struct_size; /* sizeof(riffle_device) */
  riffle_backend backend;

  int32_t threads;
  void (*parallel_for)(void* context, int count, void (*task)(void* task_data, int i), void* task_data);
  void* parallel_for_context;

  void* cuda_stream;
  int32_t cuda_check_pointers;

  uint32_t cl_wait_count;
  const void* cl_wait_list; /* const cl_event* */
  void* cl_queue;
  void* cl_event_out; /* cl_event* */
} riffle_device;

/* The message of this thread's latest failure, valid until its next one. */
const char* riffle_last_error(void);
const char* riffle_version(void);
size_t riffle_size_of(riffle_dtype dtype);
const char* riffle_name_of(riffle_dtype dtype);
riffle_code riffle_check_backend(riffle_backend backend);
void riffle_release_opencl_context(void* context);
riffle_code riffle_set_opencl_cache(const char* folder);
riffle_code riffle_load_tuning(const char* path);
void riffle_clear_tuning(void);

/* Including dlpack.h first is optional, and has the compiler check the argument's type. */
#ifdef DLPACK_DLPACK_H_
typedef DLTensor riffle_dltensor;
#else
typedef void riffle_dltensor;
#endif
/* Views a CPU, CUDA or OpenCL DLTensor. The view borrows its shape and strides too. */
riffle_code riffle_from_dlpack(const riffle_dltensor* source, riffle_tensor* view);

/* One-shot calls. A perm of no axes reverses them. */
riffle_code riffle_transpose(const riffle_tensor* input, const riffle_tensor* output, const int64_t* perm,
                             size_t perm_size, const riffle_device* device);
riffle_code riffle_channel_shuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t groups,
                                   riffle_layout layout, const riffle_device* device);
riffle_code riffle_channel_unshuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t groups,
                                     riffle_layout layout, const riffle_device* device);
riffle_code riffle_pixel_shuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t factor,
                                 riffle_layout layout, riffle_order order, const riffle_device* device);
riffle_code riffle_pixel_unshuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t factor,
                                   riffle_layout layout, riffle_order order, const riffle_device* device);
riffle_code riffle_prelu(const riffle_tensor* input, const riffle_tensor* slope, const riffle_tensor* output,
                         riffle_mode mode, riffle_layout layout, const riffle_device* device);
/* Either gradient may be NULL, and so may a workspace of size 0. */
riffle_code riffle_prelu_backward(const riffle_tensor* x, const riffle_tensor* slope, const riffle_tensor* dy,
                                  const riffle_tensor* dx, const riffle_tensor* dslope, riffle_mode mode,
                                  riffle_layout layout, const riffle_memory* workspace, size_t workspace_size,
                                  const riffle_device* device);

/* Chains. A mistake in a step is reported by riffle_chain_output and riffle_chain_plan. */
typedef struct riffle_chain riffle_chain;
typedef struct riffle_plan riffle_plan;

riffle_code riffle_chain_create(const riffle_tensor* input, riffle_chain** chain);
riffle_code riffle_chain_create_concat(const riffle_tensor* inputs, size_t count, int64_t axis,
                                       riffle_chain** chain);
void riffle_chain_destroy(riffle_chain* chain);
void riffle_chain_reshape(riffle_chain* chain, const int64_t* shape, size_t rank);
void riffle_chain_transpose(riffle_chain* chain, const int64_t* perm, size_t perm_size);
void riffle_chain_channel_shuffle(riffle_chain* chain, int64_t groups, riffle_layout layout);
void riffle_chain_channel_unshuffle(riffle_chain* chain, int64_t groups, riffle_layout layout);
void riffle_chain_pixel_shuffle(riffle_chain* chain, int64_t factor, riffle_layout layout,
                                riffle_order order);
void riffle_chain_pixel_unshuffle(riffle_chain* chain, int64_t factor, riffle_layout layout,
                                  riffle_order order);
void riffle_chain_flip(riffle_chain* chain, int64_t axis);
/* As Python's start:stop:step. INT64_MAX is past the last element, and INT64_MIN before the first. */
void riffle_chain_slice(riffle_chain* chain, int64_t axis, int64_t start, int64_t stop, int64_t step);
void riffle_chain_pad(riffle_chain* chain, int64_t axis, int64_t before, int64_t after, double value);
void riffle_chain_pack_channels(riffle_chain* chain, int64_t block);
void riffle_chain_unpack_channels(riffle_chain* chain, int64_t channels);
/* An absent parameter is NULL. `clamp` is NULL, or the low and the high bound. */
void riffle_chain_cast(riffle_chain* chain, riffle_dtype dtype, const riffle_values* scale,
                       const riffle_values* shift, int64_t axis, const float* clamp, riffle_rounding rounding,
                       int32_t saturate);
void riffle_chain_normalize(riffle_chain* chain, riffle_dtype dtype, const riffle_values* mean,
                            const riffle_values* std, int64_t axis);
void riffle_chain_quantize(riffle_chain* chain, riffle_dtype dtype, const riffle_values* scale,
                           const riffle_values* zero_point, int64_t axis);
void riffle_chain_dequantize(riffle_chain* chain, riffle_dtype dtype, const riffle_values* scale,
                             const riffle_values* zero_point, int64_t axis);
void riffle_chain_prelu(riffle_chain* chain, const riffle_tensor* slope, riffle_mode mode,
                        riffle_layout layout);
/* The result's shape, with no planning. */
riffle_code riffle_chain_output(const riffle_chain* chain, int64_t shape[RIFFLE_MAX_RANK], size_t* rank);
/* A NULL output is dense. The plan does not depend on the chain. */
riffle_code riffle_chain_plan(const riffle_chain* chain, const riffle_tensor* output,
                              const riffle_device* device, riffle_plan** plan);

/* What a plan's accessors return lives as long as the plan. `slope` is NULL for a chain with no PReLU. */
riffle_code riffle_plan_run(const riffle_plan* plan, const riffle_memory* input, const riffle_memory* output,
                            const riffle_memory* slope, const riffle_device* device);
/* `inputs` are the chain's, and then each slope and array of values, in the order of the steps. */
riffle_code riffle_plan_run_with(const riffle_plan* plan, const riffle_memory* inputs, size_t count,
                                 const riffle_memory* output, const riffle_device* device);
const riffle_tensor* riffle_plan_output(const riffle_plan* plan); /* its data is NULL */
const char* riffle_plan_kernel(const riffle_plan* plan);
const char* riffle_plan_describe(const riffle_plan* plan);
void riffle_plan_destroy(riffle_plan* plan);

typedef struct riffle_backward_plan riffle_backward_plan;

riffle_code riffle_plan_prelu_backward(const riffle_tensor* x, const riffle_tensor* slope,
                                       const riffle_tensor* dy, const riffle_tensor* dx,
                                       const riffle_tensor* dslope, riffle_mode mode, riffle_layout layout,
                                       const riffle_device* device, riffle_backward_plan** plan);
riffle_code riffle_backward_plan_run(const riffle_backward_plan* plan, const riffle_memory* x,
                                     const riffle_memory* slope, const riffle_memory* dy,
                                     const riffle_memory* dx, const riffle_memory* dslope,
                                     const riffle_memory* workspace, size_t workspace_size,
                                     const riffle_device* device);
size_t riffle_backward_plan_workspace_size(const riffle_backward_plan* plan);
const char* riffle_backward_plan_kernel(const riffle_backward_plan* plan);
const char* riffle_backward_plan_describe(const riffle_backward_plan* plan);
void riffle_backward_plan_destroy(riffle_backward_plan* plan);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif /* RIFFLE_RIFFLE_C_H_ */
