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
from sweep.errors import InputError

TRIPLE, OLDEST_ARCHITECTURE = "nvptx64-nvidia-cuda", "sm_70"
THREADS_IN_A_BLOCK = 64
MOST_BYTES_FOR_A_THREAD = 128 * 1024  # the driver reserves this much for every thread that the GPU can hold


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
    body, allocations = code.module("nounwind alwaysinline"), code.memory.allocations
    ends = (allocations[number].start + allocations[number].size for number in code.indexed_allocations())
    sizes = {"fixed": 8 * code.memory.size, "indexed": 8 * max(ends, default=0)}
    if sizes["fixed"] > MOST_BYTES_FOR_A_THREAD:
        raise InputError(
            f"One run of this study needs {sizes['fixed'] // 1024} kB, and a GPU thread may have"
            f" {MOST_BYTES_FOR_A_THREAD // 1024}. Use the device cpu, or fewer unknowns."
        )
    workspaces = "".join(
        f"%{name} = alloca [{size} x i8], align 8\n"
        f"call void @llvm.memset.p0.i64(ptr %{name}, i8 0, i64 {size}, i1 false)\n"
        for name, size in sizes.items()
    )
    module = llvm.parse_assembly(
        f"{body}\ndeclare void @llvm.memset.p0.i64(ptr, i8, i64, i1)\n"
        f"define ptx_kernel void @kernel(ptr %buffers) nounwind {{\n{workspaces}"
        "call void @body(ptr %fixed, ptr %indexed, ptr %buffers, i1 true)\nret void\n}",
        llvm.create_context(),
    )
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
    return machine.emit_assembly(module).encode()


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
        blocks = max(1, -(-runs // THREADS_IN_A_BLOCK))
        arguments = (table.address,), (ctypes.c_void_p,)
        _call(
            "cuLaunchKernel", self._kernel, blocks, 1, 1, THREADS_IN_A_BLOCK, 1, 1, 0, _stream(), arguments, 0
        )
        _call("cuStreamSynchronize", _stream())
        for array in results:
            _call("cuMemcpyDtoHAsync", array.ctypes.data, copies[id(array)].address, array.nbytes, _stream())
        _call("cuStreamSynchronize", _stream())
