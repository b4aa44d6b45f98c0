// What the harness calls of OpenCL 1.2, so that it builds with no SDK. tests/package/test_harness.py checks
// that Khronos's header gives the same code.
#pragma once

#include <cstddef>
#include <cstdint>

using cl_int = int32_t;
using cl_uint = uint32_t;
using cl_ulong = uint64_t;
using cl_bool = cl_uint;
using cl_channel_type = cl_uint;
using cl_command_queue_info = cl_uint;
using cl_device_info = cl_uint;
using cl_profiling_info = cl_uint;
using cl_device_type = cl_ulong;

using cl_command_queue = struct _cl_command_queue*;
using cl_context = struct _cl_context*;
using cl_device_id = struct _cl_device_id*;
using cl_event = struct _cl_event*;
using cl_kernel = struct _cl_kernel*;
using cl_mem = struct _cl_mem*;
using cl_platform_id = struct _cl_platform_id*;
using cl_program = struct _cl_program*;

using cl_image_format = struct _cl_image_format { cl_uint order, type; };
using cl_image_desc = struct _cl_image_desc {
  cl_uint image_type;
  size_t image_width, image_height, depth, images, row_pitch, slice_pitch;
  cl_uint levels, samples;
  cl_mem buffer;
};

inline constexpr int CL_SUCCESS = 0, CL_TRUE = 1, CL_MEM_READ_WRITE = 1, CL_QUEUE_PROFILING_ENABLE = 2;
inline constexpr cl_uint CL_DEVICE_TYPE_GPU = 4, CL_DEVICE_TYPE_ALL = 0xFFFFFFFF;
inline constexpr int CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010, CL_DEVICE_IMAGE2D_MAX_WIDTH = 0x1011,
                     CL_DEVICE_IMAGE2D_MAX_HEIGHT = 0x1012, CL_DEVICE_IMAGE_SUPPORT = 0x1016;
inline constexpr int CL_QUEUE_CONTEXT = 0x1090, CL_QUEUE_DEVICE = 0x1091;
inline constexpr int CL_RGBA = 0x10B5, CL_HALF_FLOAT = 0x10DD, CL_FLOAT = 0x10DE,
                     CL_MEM_OBJECT_IMAGE2D = 0x10F1;
inline constexpr int CL_PROFILING_COMMAND_START = 0x1282, CL_PROFILING_COMMAND_END = 0x1283;

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id*, cl_uint* count);
cl_int clGetDeviceIDs(cl_platform_id, cl_device_type, cl_uint room, cl_device_id*, cl_uint* count);
cl_int clGetDeviceInfo(cl_device_id, cl_device_info, size_t room, void* value, size_t* size);
cl_int clGetCommandQueueInfo(cl_command_queue, cl_command_queue_info, size_t room, void* value, size_t* size);
cl_int clGetEventProfilingInfo(cl_event, cl_profiling_info, size_t room, void* value, size_t* size);

cl_context clCreateContext(const intptr_t* properties, cl_uint count, const cl_device_id*,
                           void (*notify)(const char*, const void*, size_t, void*), void* data, cl_int* code);
cl_command_queue clCreateCommandQueue(cl_context, cl_device_id, cl_ulong properties, cl_int* code);
cl_mem clCreateBuffer(cl_context, cl_ulong flags, size_t bytes, void* host, cl_int* code);
cl_mem clCreateImage(cl_context, cl_ulong flags, const cl_image_format*, const cl_image_desc*, void* host,
                     cl_int* code);
cl_program clCreateProgramWithSource(cl_context, cl_uint count, const char**, const size_t* sizes,
                                     cl_int* code);
cl_int clBuildProgram(cl_program, cl_uint count, const cl_device_id*, const char* options,
                      void (*notify)(cl_program, void*), void* data);
cl_kernel clCreateKernel(cl_program, const char* name, cl_int* code);
cl_int clSetKernelArg(cl_kernel, cl_uint index, size_t size, const void* value);

cl_int clReleaseCommandQueue(cl_command_queue);
cl_int clReleaseContext(cl_context);
cl_int clReleaseEvent(cl_event);
cl_int clReleaseKernel(cl_kernel);
cl_int clReleaseMemObject(cl_mem);
cl_int clReleaseProgram(cl_program);

// Each ends with the count and the list of the events to wait for, and the command's own event.
cl_int clEnqueueReadBuffer(cl_command_queue, cl_mem, cl_bool waits, size_t offset, size_t bytes, void* to,
                           cl_uint, const cl_event*, cl_event*);
cl_int clEnqueueWriteBuffer(cl_command_queue, cl_mem, cl_bool waits, size_t offset, size_t bytes,
                            const void* from, cl_uint, const cl_event*, cl_event*);
cl_int clEnqueueCopyBuffer(cl_command_queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                           size_t bytes, cl_uint, const cl_event*, cl_event*);
cl_int clEnqueueFillBuffer(cl_command_queue, cl_mem, const void* pattern, size_t pattern_bytes, size_t offset,
                           size_t bytes, cl_uint, const cl_event*, cl_event*);
cl_int clEnqueueReadImage(cl_command_queue, cl_mem, cl_bool waits, const size_t* origin, const size_t* region,
                          size_t row_pitch, size_t slice_pitch, void* to, cl_uint, const cl_event*,
                          cl_event*);
cl_int clEnqueueWriteImage(cl_command_queue, cl_mem, cl_bool waits, const size_t* origin,
                           const size_t* region, size_t row_pitch, size_t slice_pitch, const void* from,
                           cl_uint, const cl_event*, cl_event*);
cl_int clEnqueueNDRangeKernel(cl_command_queue, cl_kernel, cl_uint rank, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint, const cl_event*, cl_event*);

cl_int clFinish(cl_command_queue);
