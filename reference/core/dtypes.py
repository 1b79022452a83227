"""The dtypes. Values are held wide (bool, 64-bit numbers, complex128) and rounded to fit."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Number = bool | int | float | complex


class Category(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOATING = 2
    COMPLEX = 3


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    category: Category
    numpy: np.dtype[Any]  # the same bytes as torch's
    is_shell: bool = False  # torch's word for a dtype that few operations take

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    @cached_property
    def wide(self) -> np.dtype[Any]:
        integer = "uint64" if self is uint64 else "int64"
        return np.dtype(("bool", integer, "float64", "complex128")[self.category])

    @cached_property
    def is_integer(self) -> bool:
        return self.category == Category.INTEGER

    @cached_property
    def is_floating_point(self) -> bool:
        return self.category == Category.FLOATING

    @cached_property
    def is_complex(self) -> bool:
        return self.category == Category.COMPLEX

    @cached_property
    def is_inexact(self) -> bool:
        return self.category >= Category.FLOATING

    @cached_property
    def is_float8(self) -> bool:
        return self.is_floating_point and self.numpy.itemsize == 1

    @cached_property
    def is_in_numpy(self) -> bool:
        return not (self is bfloat16 or self.is_float8)

    @cached_property
    def real(self) -> "DType":
        """The dtype of one component."""
        return {complex64: float32, complex128: float64}.get(self, self)

    @cached_property
    def eps(self) -> float:
        """The gap between 1 and the next number; 0 for exact dtypes."""
        return float(ml_dtypes.finfo(self.real.numpy).eps) if self.is_inexact else 0.0

    @cached_property
    def tiny(self) -> float:
        """The smallest normal number; 0 for exact dtypes."""
        return float(ml_dtypes.finfo(self.real.numpy).tiny) if self.is_inexact else 0.0

    @cached_property
    def max(self) -> int | float:
        if self.is_inexact:
            return float(ml_dtypes.finfo(self.real.numpy).max)
        return int(np.iinfo(self.numpy).max) if self.is_integer else 1

    @cached_property
    def min(self) -> int | float:
        if self.is_inexact:
            return 0.0 if self is float8_e8m0fnu else -self.max
        return int(np.iinfo(self.numpy).min) if self.is_integer else 0

    def holds(self, number: Number) -> bool:
        """Whether `number` lies in this dtype's range. Floats hold NaN and the infinities."""
        if isinstance(number, complex):
            imaginary_fits = self.holds(number.imag) if self.is_complex else number.imag == 0
            return imaginary_fits and self.holds(number.real)
        if self.min <= number <= self.max:
            return True
        has_infinity = not self.is_float8 or self is float8_e5m2
        return self.is_inexact and bool(np.isnan(number) or (has_infinity and np.isinf(number)))

    def round(self, values: ArrayLike) -> Array:
        """The nearest values of this dtype, held wide. Floats truncate to integers, which wrap."""
        array = np.asarray(values)
        if self is uint64 and array.dtype.kind == "f" and isinstance(values, list):
            array = np.array(values, np.uint64)  # NumPy takes 1 beside 2**63 for floats
        if self is bool_:
            return np.asarray(array != 0)
        if not self.is_complex:
            array = array.real
        if array.dtype == self.wide == self.numpy:
            return array
        with np.errstate(all="ignore"):
            if self is uint64:
                return _unsigned(array)
            if self.is_float8:
                array = _nearest_float8(array, self)
            elif self.is_integer:
                array = array.astype(np.int64, copy=False)
            elif self is bfloat16:
                array = _float32_rounded_to_odd(array)
            return array.astype(self.numpy, copy=False).astype(self.wide, copy=False)


def _unsigned(values: Array) -> Array:
    wrapped = values.astype(np.int64).astype(np.uint64)
    return np.where(values < 0, wrapped, values.astype(np.uint64))


def _nearest_float8(values: Array, dtype: DType) -> Array:
    """Ties go to even. `float8_e8m0fnu` holds only powers of two, and has no sign and no zero."""
    exact = values.astype(np.longdouble if values.dtype.kind in "iu" else np.float64)
    if dtype is float8_e8m0fnu:
        exact = np.maximum(np.abs(exact), dtype.tiny)
    gap = dtype.eps * np.ldexp(0.5, np.frexp(np.maximum(np.abs(exact), dtype.tiny))[1])
    return np.asarray(np.rint(exact / gap) * gap, np.float64)


def _float32_rounded_to_odd(values: Array) -> Array:
    """ml_dtypes rounds through float32; an odd last bit keeps that from making a false tie."""
    nearest = values.astype(np.float32)
    exact = values.astype(np.longdouble) if values.dtype.kind in "iu" else values
    inexact = np.isfinite(nearest) & (nearest != exact)
    if not inexact.any():
        return nearest
    bits = nearest.view(np.uint32)
    toward_zero = np.where(np.abs(nearest) > np.abs(exact), bits - np.uint32(1), bits)
    return np.where(inexact, toward_zero | np.uint32(1), bits).astype(np.uint32).view(np.float32)


bool_ = DType("bool", Category.BOOL, np.dtype("bool"))
uint8 = DType("uint8", Category.INTEGER, np.dtype("uint8"))
int8 = DType("int8", Category.INTEGER, np.dtype("int8"))
int16 = DType("int16", Category.INTEGER, np.dtype("int16"))
int32 = DType("int32", Category.INTEGER, np.dtype("int32"))
int64 = DType("int64", Category.INTEGER, np.dtype("int64"))
float16 = DType("float16", Category.FLOATING, np.dtype("float16"))
bfloat16 = DType("bfloat16", Category.FLOATING, np.dtype(ml_dtypes.bfloat16))
float32 = DType("float32", Category.FLOATING, np.dtype("float32"))
float64 = DType("float64", Category.FLOATING, np.dtype("float64"))
complex64 = DType("complex64", Category.COMPLEX, np.dtype("complex64"))
complex128 = DType("complex128", Category.COMPLEX, np.dtype("complex128"))

uint16 = DType("uint16", Category.INTEGER, np.dtype("uint16"), is_shell=True)
uint32 = DType("uint32", Category.INTEGER, np.dtype("uint32"), is_shell=True)
uint64 = DType("uint64", Category.INTEGER, np.dtype("uint64"), is_shell=True)
FLOAT8 = float8_e4m3fn, float8_e5m2, float8_e4m3fnuz, float8_e5m2fnuz, float8_e8m0fnu = tuple(
    DType(f"float8_{name}", Category.FLOATING, np.dtype(f"float8_{name}"), is_shell=True)
    for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
)

# The first of each group is its simplest, which shrinking ends at.
INTEGERS = (int64, int32, int16, int8, uint8)
FLOATS = (float32, float64, float16, bfloat16)
COMPLEX = (complex64, complex128)
INEXACT = FLOATS + COMPLEX
REAL = (*FLOATS, *INTEGERS, bool_)
ALL = REAL + COMPLEX  # that torch computes with
SHELL = (uint16, uint32, uint64, *FLOAT8)
BY_NAME = {dtype.name: dtype for dtype in ALL + SHELL}


def dtype_named(name: object, argument: str) -> DType:
    """One of `ALL`, which are those that users' strategies and operations take."""
    dtype = BY_NAME.get(str(name).removeprefix("torch."))
    if dtype is None or dtype.is_shell:
        names = ", ".join(each.name for each in ALL)
        raise ValueError(f"{argument} has {name!r}, which is none of {names}")
    return dtype
