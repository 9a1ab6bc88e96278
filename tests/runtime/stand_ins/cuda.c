/* NVIDIA's driver, with the host's memory for the GPU's. Given its real header, the compiler checks each signature. */
#include <stdlib.h>
#include <string.h>

#include <cuda.h>

static __thread CUcontext current;
int allocations;

#define NEEDS_CONTEXT if (current != (CUcontext)&allocations) return CUDA_ERROR_INVALID_CONTEXT

CUresult cuInit(unsigned flags) { return getenv("STAND_IN_NO_GPU") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult code, const char **name) {
  *name = code == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
  return CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { strncpy(name, "Orin", length); return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 8; return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 7; return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = getenv("STAND_IN_LARGE_GPU") ? 16 : 8; return CUDA_SUCCESS;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)&allocations;
  return CUDA_SUCCESS;
}
CUresult cuCtxSetCurrent(CUcontext context) { current = context; return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  NEEDS_CONTEXT;
  *stream = (CUstream)&allocations;
  return flags == CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamSynchronize(CUstream stream) {
  return stream == (CUstream)&allocations ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  NEEDS_CONTEXT;
  __sync_fetch_and_add(&allocations, 1);
  *address = (CUdeviceptr)malloc(size);
  return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr address) {
  NEEDS_CONTEXT;
  __sync_fetch_and_sub(&allocations, 1);
  free((void *)address);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream) {
  NEEDS_CONTEXT;
  memcpy((void *)target, source, size);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream) {
  NEEDS_CONTEXT;
  memcpy(target, (void *)source, size);
  return CUDA_SUCCESS;
}
