"""How kernels are compiled.

numba is imported at a kernel's first call, so a driver that only plans never pays for it. Its cache
notices a change to a kernel's own file, but not to a kernel that it calls in another: after editing
one, run `make clean`.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, cast

CACHE_LINE = 64


class _Kernel:
    def __init__(self, function: Callable[..., Any], fastmath: Any = False) -> None:
        self._function, self._fastmath = function, fastmath
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        import numba

        compiled = numba.njit(nogil=True, error_model="numpy", fastmath=self._fastmath)(
            self._function
        )
        with suppress(RuntimeError):  # no folder is writable, as in a read-only container
            compiled.enable_caching()
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` at its first call, and keep the machine code on disk if possible."""
    return cast(F, _Kernel(function))


def loose_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose floating-point sums may be reordered, which lets them be vectorised."""
    return cast(F, _Kernel(function, {"reassoc", "contract", "nsz", "arcp"}))


class _Prefetch(_Kernel):
    """In a kernel, `prefetch(matrix, row)` asks the processor to start loading that row."""

    def __init__(self) -> None:
        pass

    @cached_property
    def _compiled(self) -> Any:
        import numba
        from llvmlite import ir
        from numba.core import cgutils

        def emit(_: Any, address: Any) -> Any:
            def generate(_: Any, builder: Any, __: Any, arguments: Any) -> None:
                kinds = [cgutils.voidptr_t, *[cgutils.int32_t] * 3]
                kind = ir.FunctionType(ir.VoidType(), kinds)
                call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
                read_keep_data = map(cgutils.int32_t, (0, 3, 1))
                builder.call(call, [builder.inttoptr(arguments[0], kinds[0]), *read_keep_data])

            return numba.void(address), generate

        hint = numba.extending.intrinsic(emit)

        def lines(matrix: Any, row: Any) -> None:
            start = numba.int64(matrix.ctypes.data) + numba.int64(row) * matrix.strides[0]
            for offset in range(0, matrix.strides[0], CACHE_LINE):
                hint(start + offset)

        return numba.njit(lines)


prefetch: Any = _Prefetch()


class _GetPointer(_Kernel):
    """In a kernel, `get_pointer(array)` is an indexable pointer to a contiguous array's elements.

    Passing an array to a kernel that is not inlined copies seven words and updates an atomic
    reference count. A pointer does neither, but the caller must keep the array alive.
    """

    def __init__(self) -> None:
        pass

    @cached_property
    def _compiled(self) -> Any:
        import numba

        def emit(_: Any, array: Any) -> Any:
            def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
                return context.make_array(array)(context, builder, arguments[0]).data

            is_contiguous = array.layout == "C"
            return (numba.types.CPointer(array.dtype)(array), generate) if is_contiguous else None

        get_data = numba.extending.intrinsic(emit)
        return numba.njit(lambda array: get_data(array))


get_pointer: Any = _GetPointer()
