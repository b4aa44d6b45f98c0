/* An OpenCL driver in the manner of a Pixel phone's, which hands its functions out by name. It passes them on
   from the loader, but holds the device to the least that OpenCL 1.2 asks of one. LEAST_DEVICE adds to that:
   "no-doubles", "embedded" for a device with no 64-bit integers, "no-compiler" for one that takes only
   binaries, and "updated" for another version of the driver. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { kArguments = 128, kArgumentBytes = 1024, kLocalBytes = 32 << 10, kGroupSize = 1 };

static void* loader;
#define REAL(name) ((__typeof__(name)*)dlsym(loader, #name))

static int is(const char* kind) {
  const char* wanted = getenv("LEAST_DEVICE");
  return wanted != NULL && strstr(wanted, kind) != NULL;
}

static cl_int answer(const void* given, size_t given_size, size_t size, void* value, size_t* needed) {
  if (needed != NULL) *needed = given_size;
  if (value != NULL && size < given_size) return CL_INVALID_VALUE;
  if (value != NULL) memcpy(value, given, given_size);
  return CL_SUCCESS;
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t size, void* value,
                          size_t* needed) {
  static const cl_ulong none = 0, local_bytes = kLocalBytes;
  static const size_t sides[] = {kGroupSize, kGroupSize, kGroupSize};
  const char* text = what == CL_DEVICE_PROFILE && is("embedded")      ? "EMBEDDED_PROFILE"
                     : what == CL_DEVICE_EXTENSIONS && is("embedded") ? "cl_khr_byte_addressable_store"
                     : what == CL_DRIVER_VERSION && is("updated")     ? "99.0"
                                                                      : NULL;
  if (text != NULL) return answer(text, strlen(text) + 1, size, value, needed);
  if (what == CL_DEVICE_DOUBLE_FP_CONFIG && is("no-doubles"))
    return answer(&none, sizeof none, size, value, needed);
  if (what == CL_DEVICE_LOCAL_MEM_SIZE) return answer(&local_bytes, sizeof local_bytes, size, value, needed);
  if (what == CL_DEVICE_MAX_WORK_GROUP_SIZE) return answer(sides, sizeof *sides, size, value, needed);
  if (what == CL_DEVICE_MAX_WORK_ITEM_SIZES) return answer(sides, sizeof sides, size, value, needed);
  return REAL(clGetDeviceInfo)(device, what, size, value, needed);
}

/* A kernel's arguments are set in order, by one thread. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  static _Thread_local size_t bytes;
  bytes = (index == 0 ? 0 : bytes) + (value == NULL ? sizeof(void*) : size);
  if (index >= kArguments || bytes > kArgumentBytes || size > kLocalBytes) return CL_OUT_OF_RESOURCES;
  return REAL(clSetKernelArg)(kernel, index, size, value);
}

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
                      const size_t* global, const size_t* local, cl_uint waits, const cl_event* list,
                      cl_event* event) {
  if (local[0] * local[1] * local[2] > kGroupSize) return CL_INVALID_WORK_GROUP_SIZE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, waits, list, event);
}

static cl_program refuse_source(cl_context context, cl_uint count, const char** sources, const size_t* sizes,
                                cl_int* code) {
  (void)context, (void)count, (void)sources, (void)sizes;
  *code = CL_COMPILER_NOT_AVAILABLE;
  return NULL;
}

void enableOpenCL(void) { loader = dlopen("libOpenCL.so.1", RTLD_NOW); }

void* loadOpenCLPointer(const char* name) {
  if (loader == NULL) return NULL;
  if (strcmp(name, "clGetDeviceInfo") == 0) return (void*)device_info;
  if (strcmp(name, "clSetKernelArg") == 0) return (void*)set_argument;
  if (strcmp(name, "clEnqueueNDRangeKernel") == 0) return (void*)enqueue;
  if (strcmp(name, "clCreateProgramWithSource") == 0 && is("no-compiler")) return (void*)refuse_source;
  return dlsym(loader, name);
}
