//! The NumPy names and DLPack codes of the element types, and type promotion.

use dlpack_ffi::{DLDataType, DLDataTypeCode as Code};
use manymat::DType::{self, *};

use crate::error::{Error, Result};

/// Bools are treated as u8, which is the type of the library's masks.
const TYPES: [(DType, &str, Code); 15] = [
    (F32, "float32", Code::kDLFloat),
    (F64, "float64", Code::kDLFloat),
    (F16, "float16", Code::kDLFloat),
    (BF16, "bfloat16", Code::kDLBfloat),
    (C32, "complex64", Code::kDLComplex),
    (C64, "complex128", Code::kDLComplex),
    (U8, "uint8", Code::kDLUInt),
    (U8, "bool", Code::kDLBool),
    (U16, "uint16", Code::kDLUInt),
    (U32, "uint32", Code::kDLUInt),
    (U64, "uint64", Code::kDLUInt),
    (I8, "int8", Code::kDLInt),
    (I16, "int16", Code::kDLInt),
    (I32, "int32", Code::kDLInt),
    (I64, "int64", Code::kDLInt),
];

/// Each type with its name. u8 has two.
pub fn names() -> impl Iterator<Item = (DType, &'static str)> {
    TYPES.iter().map(|row| (row.0, row.1))
}

pub fn name_of(dtype: DType) -> &'static str {
    TYPES.iter().find(|row| row.0 == dtype).map_or("unknown", |row| row.1)
}

pub fn named(name: &str) -> Result<DType> {
    let row = TYPES.iter().find(|row| row.1 == name);
    row.map(|row| row.0)
        .ok_or_else(|| Error::of_type(format!("manymat does not support the type {name}")))
}

pub fn of_dlpack(DLDataType { code, bits, lanes }: DLDataType) -> Option<DType> {
    let given = (Code(code.into()), usize::from(bits), lanes);
    TYPES.iter().find(|row| (row.2, 8 * row.0.size(), 1) == given).map(|row| row.0)
}

pub fn to_dlpack(dtype: DType) -> DLDataType {
    let code = TYPES.iter().find(|row| row.0 == dtype).map_or(Code::kDLOpaqueHandle, |row| row.2);
    DLDataType { code: code.0 as u8, bits: 8 * dtype.size() as u8, lanes: 1 }
}

/// The type that arrays of these types are computed in. As in `numpy.linalg`, integers count as f64.
pub fn promoted(dtypes: impl IntoIterator<Item = DType>) -> DType {
    let floats = dtypes.into_iter().map(|dtype| if dtype.is_integer() { F64 } else { dtype });
    let wider = |x: DType, y: DType| match (
        x.is_complex() || y.is_complex(),
        x.real() == F64 || y.real() == F64,
    ) {
        _ if x == y => x,
        (false, false) => F32,
        (false, true) => F64,
        (true, false) => C32,
        (true, true) => C64,
    };
    floats.reduce(wider).unwrap_or(F64)
}

/// Rejects float16 and bfloat16, which the solvers and fused programs do not support.
pub fn check_field(dtype: DType) -> Result<DType> {
    if dtype == dtype.scalar() {
        return Ok(dtype);
    }
    Err(Error::of_type(format!(
        "this function does not support {}: convert to float32",
        name_of(dtype)
    )))
}
