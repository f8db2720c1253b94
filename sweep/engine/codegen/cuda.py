"""Compile a program of one lane for an NVIDIA GPU, and run it in as many threads as are of use.

LLVM writes the PTX and the driver assembles it, so no CUDA toolkit is needed.
"""

import ctypes
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from sweep.engine.codegen.code import Code
from sweep.engine.codegen.memory import Allocation
from sweep.errors import InputError

TRIPLE, OLDEST_ARCHITECTURE = "nvptx64-nvidia-cuda", "sm_70"
THREADS_IN_A_BLOCK = 32
MOST_SHARED_SLOTS = 220  # for a thread. Spilled registers would go out to the L2 cache, five times slower
# A warp lasts as long as its slowest thread, and several runs for each thread even them out.
RUNS_FOR_A_THREAD, FEWEST_THREADS = 8, 4096
MOST_BYTES_FOR_A_THREAD = 128 * 1024  # the driver reserves this much for every thread that the GPU can hold

ENTRY = """
@rows = external addrspace(3) global [0 x double], align 8
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @kernel(ptr %buffers) nounwind {{
%workspace = alloca [{size} x i8], align 8
%registers = alloca [{registers} x i8], align 8
call void @llvm.memset.p0.i64(ptr %workspace, i8 0, i64 {size}, i1 false)
call void @llvm.memset.p0.i64(ptr %registers, i8 0, i64 {registers}, i1 false)
%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%row = getelementptr [{row} x double], ptr addrspace(3) @rows, i32 %thread
%shared = addrspacecast ptr addrspace(3) %row to ptr
call void @body(ptr %workspace, ptr %registers, ptr %shared, ptr %buffers, i1 true)
ret void
}}
"""


@cache
def _driver() -> Any:
    try:
        from cuda.bindings import driver

        (status,) = driver.cuInit(0)
    except ImportError:
        raise InputError("The device cuda needs an extra: install signal-sweep with [cuda].") from None
    except RuntimeError:
        raise InputError(
            "The device cuda needs an NVIDIA GPU, and this machine has no driver for one."
        ) from None
    if status:
        raise InputError(f"The device cuda needs an NVIDIA GPU, and the driver finds none ({status.name}).")
    return driver


def _call(name: str, *arguments: Any) -> Any:
    status, *results = getattr(_driver(), name)(*arguments)
    if status:
        raise RuntimeError(f"The GPU's driver failed in {name}: {status.name}.")
    return results[0] if results else None


_chosen_gpu = 0


def use_gpu(number: int) -> None:
    """Choose this process's GPU, before anything runs. Numbers past the last GPU wrap around."""
    global _chosen_gpu
    _chosen_gpu = number % _call("cuDeviceGetCount")


@cache
def _context() -> Any:
    return _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", _chosen_gpu))


def identity() -> tuple[str, str]:
    _driver()
    return TRIPLE, OLDEST_ARCHITECTURE


def build(code: Code) -> bytes:
    """PTX. Inlining all routines lets LLVM turn the variables with fixed addresses into registers."""
    room = MOST_SHARED_SLOTS

    def region_of(allocation: Allocation, is_indexed: bool) -> str:
        nonlocal room
        if allocation.is_bulky and allocation.size <= room:
            room -= allocation.size
            return "shared"
        return "workspace" if is_indexed or allocation.is_bulky else "registers"

    body, slots = code.module("nounwind alwaysinline", region_of)
    if (size := 8 * slots["workspace"]) > MOST_BYTES_FOR_A_THREAD:
        raise InputError(
            f"One run of this study needs {size // 1024} kB, and a GPU thread may have"
            f" {MOST_BYTES_FOR_A_THREAD // 1024}. Use the device cpu, or fewer unknowns."
        )
    row = slots["shared"] | 1  # an odd length puts neighbouring threads in different banks
    entry = ENTRY.format(row=row, size=size, registers=8 * slots["registers"])
    module = llvm.parse_assembly(body + entry, llvm.create_context())
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(
        OLDEST_ARCHITECTURE, opt=2, codemodel="default"
    )
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_dead_code_elimination_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return f"// {8 * row * THREADS_IN_A_BLOCK} bytes shared\n{machine.emit_assembly(module)}".encode()


class DeviceMemory:
    def __init__(self, size: int) -> None:
        _call("cuCtxSetCurrent", _context())
        self.address = int(_call("cuMemAllocAsync", max(size, 1), _stream()))
        weakref.finalize(self, _driver().cuMemFreeAsync, self.address, _stream())


def _stream() -> Any:
    """Each thread of the host has its own, so that one's copying overlaps another's computing."""
    return _driver().CUstream(_driver().CU_STREAM_PER_THREAD)


class Program:
    def __init__(self, ptx: bytes, width: int, slots: int) -> None:
        _call("cuCtxSetCurrent", _context())
        self._kernel = _call("cuModuleGetFunction", _call("cuModuleLoadData", ptx + b"\0"), b"kernel")
        self._shared_bytes = int(ptx.split(maxsplit=2)[1])
        limit = _driver().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call("cuFuncSetAttribute", self._kernel, limit, self._shared_bytes)

    def private_buffer(self, size: int) -> DeviceMemory:
        """Room for this many numbers that only kernels use."""
        return DeviceMemory(8 * size)

    def __call__(self, buffers: Sequence[Any], results: Sequence[NDArray[Any]] = (), runs: int = 1) -> None:
        """Run on contiguous arrays, of which the kernel writes the results and reads the others."""
        copies = {id(array): DeviceMemory(array.nbytes) for array in buffers if isinstance(array, np.ndarray)}
        on_device = [copies.get(id(buffer), buffer) for buffer in buffers]
        addresses = np.array([getattr(buffer, "address", 0) for buffer in on_device], np.uint64)
        copies[id(addresses)] = table = DeviceMemory(addresses.nbytes)
        for array in (*buffers, addresses):
            if id(array) in copies and not any(array is result for result in results):
                _call(
                    "cuMemcpyHtoDAsync", copies[id(array)].address, array.ctypes.data, array.nbytes, _stream()
                )
        blocks = max(runs // RUNS_FOR_A_THREAD, min(runs, FEWEST_THREADS)) // THREADS_IN_A_BLOCK + 1
        arguments = (table.address,), (ctypes.c_void_p,)
        _call(
            "cuLaunchKernel",
            self._kernel,
            blocks,
            1,
            1,
            THREADS_IN_A_BLOCK,
            1,
            1,
            self._shared_bytes,
            _stream(),
            arguments,
            0,
        )
        _call("cuStreamSynchronize", _stream())
        for array in results:
            _call("cuMemcpyDtoHAsync", array.ctypes.data, copies[id(array)].address, array.nbytes, _stream())
        _call("cuStreamSynchronize", _stream())
