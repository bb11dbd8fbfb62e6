//! NVIDIA's run-time compiler. It needs no GPU.

use std::ffi::{CString, c_char};
use std::ptr;

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use super::libraries;
use crate::{DeviceError, Result, Source};

/// The loaded compiler.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// Its major and minor version.
    pub version: (i32, i32),
    /// The compute capabilities that it compiles for, as 90 for 9.0.
    pub archs: Vec<u32>,
}

/// The outcome of a compile.
pub struct Cubin {
    /// Machine code. PTX would not do: a driver refuses that of a newer compiler.
    pub binary: Vec<u8>,
    /// The assembler's report of registers, stack and spills.
    pub log: String,
}

impl Compiler {
    /// Loads the library, or says how to install it.
    pub fn load() -> std::result::Result<Self, String> {
        libraries::nvrtc()?;
        let query = || {
            let (mut major, mut minor, mut count) = (0, 0, 0);
            // SAFETY: the library is there, and `archs` has the length that it asks for.
            unsafe {
                check(sys::nvrtcVersion(&mut major, &mut minor))?;
                check(sys::nvrtcGetNumSupportedArchs(&mut count))?;
                let mut archs = vec![0u32; count as usize];
                check(sys::nvrtcGetSupportedArchs(archs.as_mut_ptr().cast()))?;
                Ok(Self { version: (major, minor), archs })
            }
        };
        query().map_err(|error: DeviceError| error.to_string())
    }

    pub(super) fn options(arch: u32) -> [String; 3] {
        // Hopper's own instructions need a target that later cards cannot run.
        let suffix = if arch == 90 { "a" } else { "" };
        [
            format!("--gpu-architecture=sm_{arch}{suffix}"),
            "--std=c++17".into(),
            "--ptxas-options=-v".into(),
        ]
    }

    /// Compiles `source` for the compute capability `arch`.
    pub fn compile(&self, source: &Source, arch: u32) -> Result<Cubin> {
        let failed = |log| DeviceError::Compile { kernel: source.entry.to_string(), log };
        let c_string = |text: String| CString::new(text).map_err(|error| failed(error.to_string()));
        let program = Program::new(c_string(source.text())?)?;
        let options = Self::options(arch).map(c_string).into_iter().collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is live, and the options are C strings that outlast the call.
        let status = unsafe {
            sys::nvrtcCompileProgram(program.raw, options.len() as i32, options.as_ptr())
        };
        let log = program.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?;
        let log = String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned();
        match check(status) {
            Ok(()) => Ok(Cubin {
                binary: program.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN)?,
                log,
            }),
            Err(error) => Err(failed(format!("{log}{error}"))),
        }
    }
}

fn check(status: nvrtcResult) -> Result<()> {
    match status {
        nvrtcResult::NVRTC_SUCCESS => Ok(()),
        _ => Err(DeviceError::Driver { call: "NVRTC", status: format!("{status:?}") }),
    }
}

struct Program {
    raw: nvrtcProgram,
    _text: CString,
}

impl Program {
    fn new(text: CString) -> Result<Self> {
        let (mut raw, none) = (ptr::null_mut(), ptr::null());
        // SAFETY: the text is a C string that the program keeps, and there are no headers.
        check(unsafe {
            sys::nvrtcCreateProgram(&mut raw, text.as_ptr(), ptr::null(), 0, none, none)
        })?;
        Ok(Self { raw, _text: text })
    }

    fn output(
        &self,
        get_size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        get: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live, and `bytes` has the length that it asks for.
        unsafe {
            check(get_size(self.raw, &mut size))?;
            let mut bytes = vec![0u8; size];
            check(get(self.raw, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and not used again.
        unsafe { sys::nvrtcDestroyProgram(&mut self.raw) };
    }
}
