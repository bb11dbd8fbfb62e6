//! A stand-in for the NVRTC of `VERSION`, which is set when it is built. A binary is its architecture.
//!
//! Like the real one, it opens its builtins by name when it compiles. `COMPILE_STATUS` makes that fail.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char};

const INVALID_OPTION: i32 = 5;
const BUILTIN_OPERATION_FAILURE: i32 = 7;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: i32) -> usize;
}

fn archs() -> &'static [i32] {
    match env!("VERSION") {
        "11.8" | "12.0" => &[70, 75, 80, 86, 87, 89, 90],
        "12.8" => &[70, 75, 80, 86, 87, 89, 90, 100, 101, 120],
        _ => &[75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121],
    }
}

/// Parameters after the last that is used are left out.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $Type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($parameter: $Type),*) -> i32 {
            $body;
            0
        }
    )*};
}

functions! {
    nvrtcVersion(major: &mut i32, minor: &mut i32) {
        let parts = env!("VERSION").split_once('.').unwrap();
        (*major, *minor) = (parts.0.parse().unwrap(), parts.1.parse().unwrap())
    }
    nvrtcGetNumSupportedArchs(count: &mut i32) { *count = archs().len() as i32 }
    nvrtcGetSupportedArchs(to: *mut i32) { unsafe { to.copy_from(archs().as_ptr(), archs().len()) } }
    nvrtcCreateProgram(program: &mut *mut u8) { *program = Box::into_raw(Box::new(0)) }
    nvrtcDestroyProgram() {}
    nvrtcCompileProgram(program: &mut u8, _count: i32, first_option: &*const c_char) {
        if let Ok(status) = std::env::var("COMPILE_STATUS") {
            return status.parse().unwrap();
        }
        let builtins = concat!("libnvrtc-builtins.so.", env!("VERSION"), "\0");
        if unsafe { dlopen(builtins.as_ptr().cast(), 1) } == 0 {
            return BUILTIN_OPERATION_FAILURE;
        }
        let option = unsafe { CStr::from_ptr(*first_option) }.to_str().unwrap();
        let target = option.strip_prefix("--gpu-architecture=sm_").unwrap();
        *program = target.trim_end_matches('a').parse().unwrap();
        if !archs().contains(&i32::from(*program)) || (target == "90a" && env!("VERSION") == "11.8") {
            return INVALID_OPTION;
        }
    }
    nvrtcGetProgramLogSize(_program: usize, size: &mut usize) { *size = 1 }
    nvrtcGetProgramLog() {}
    nvrtcGetCUBINSize(_program: usize, size: &mut usize) { *size = 1 }
    nvrtcGetCUBIN(program: &u8, to: &mut u8) { *to = *program }
}

#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetErrorString(status: i32) -> *const c_char {
    if status == 99 { c"NAME_OF_99".as_ptr() } else { c"NVRTC_ERROR".as_ptr() }
}
