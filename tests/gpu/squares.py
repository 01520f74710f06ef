"""Squares 256 numbers on a GPU, by its driver alone. Prints the count of GPUs, and the sum."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p

PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry square(.param .u64 numbers) {
    .reg .u32 %n;
    .reg .u64 %place;
    ld.param.u64 %place, [numbers];
    mov.u32 %n, %tid.x;
    mad.wide.u32 %place, %n, 4, %place;
    mul.lo.u32 %n, %n, %n;
    st.global.u32 [%place], %n;
    ret;
}
"""
cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    assert status == 0, (name, status)


count, context, module, kernel, memory = c_int(), c_void_p(), c_void_p(), c_void_p(), c_uint64()
squares = (c_uint32 * 256)()
size = c_size_t(ctypes.sizeof(squares))
call("cuInit", 0)
call("cuDeviceGetCount", byref(count))
call("cuCtxCreate_v2", byref(context), 0, 0)
call("cuModuleLoadData", byref(module), PTX)
call("cuModuleGetFunction", byref(kernel), module, b"square")
call("cuMemAlloc_v2", byref(memory), size)
parameters = (c_void_p * 1)(ctypes.addressof(memory))
call("cuLaunchKernel", kernel, 1, 1, 1, len(squares), 1, 1, 0, None, parameters, None)
call("cuMemcpyDtoH_v2", squares, memory, size)
print(count.value, sum(squares))
