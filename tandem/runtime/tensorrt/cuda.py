"""The few calls of NVIDIA's driver that an engine needs. Its C interface is the same under every CUDA release."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

from tandem.core.frame import Array

LIBRARY = "libcuda.so.1"
_MULTIPROCESSORS, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76  # of CUdevice_attribute
_NON_BLOCKING = 1


class Gpu:
    """The first GPU, with one stream. OSError if there is no driver, and RuntimeError if a call fails."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL(LIBRARY)
        device, name = c_int(), ctypes.create_string_buffer(256)
        self._context, self._stream = c_void_p(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), 0)
        self._call("cuDeviceGetName", name, len(name), device)
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), device)  # the one that TensorRT uses
        self.enter()
        self._call("cuStreamCreate", byref(self._stream), _NON_BLOCKING)
        self.stream = self._stream.value
        self.name = name.value.decode()
        # Every Orin has one name, and an engine is tuned to the number of multiprocessors.
        traits = (self._attribute(each, device) for each in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _MULTIPROCESSORS))
        self.model = " ".join([self.name, *map(str, traits)])

    def enter(self) -> None:
        """Lets the calling thread use the GPU."""
        self._call("cuCtxSetCurrent", self._context)

    def allocate(self, size: int) -> int:
        """The address of that many bytes on the GPU."""
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def free(self, addresses: list[int]) -> None:
        """Gives memory back, from any thread. A GPU that has failed refuses, which changes nothing."""
        self._driver.cuCtxSetCurrent(self._context)
        for address in addresses:
            self._driver.cuMemFree_v2(c_uint64(address))

    def upload(self, array: Array, address: int) -> None:
        """Starts to copy a contiguous array to the GPU."""
        source = c_void_p(array.ctypes.data)
        self._call("cuMemcpyHtoDAsync_v2", c_uint64(address), source, c_size_t(array.nbytes), self._stream)

    def download(self, address: int, array: Array) -> None:
        """Fills a contiguous array from the GPU, once the stream's work is done."""
        target = c_void_p(array.ctypes.data)
        self._call("cuMemcpyDtoHAsync_v2", target, c_uint64(address), c_size_t(array.nbytes), self._stream)
        self._call("cuStreamSynchronize", self._stream)

    def _attribute(self, number: int, device: c_int) -> int:
        value = c_int()
        self._call("cuDeviceGetAttribute", byref(value), number, device)
        return value.value

    def _call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._driver, function)(*arguments):
            name = c_char_p()
            self._driver.cuGetErrorName(code, byref(name))
            raise RuntimeError(f"{function} gave {name.value.decode() if name.value else code}")
