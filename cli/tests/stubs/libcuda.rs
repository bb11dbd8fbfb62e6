//! A CUDA driver with one GPU, which no NVRTC can compile for. Every query is answered with 1.

macro_rules! answer {
    ($($name:ident $Answer:ty),*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(answer: &mut $Answer) -> i32 {
            *answer = 1;
            0
        }
    )*};
}
answer!(cuDeviceGetCount i32, cuDriverGetVersion i32, cuDeviceGet i32, cuDeviceGetAttribute i32);
answer!(cuDeviceTotalMem_v2 usize, cuDeviceGetName u8, cuDevicePrimaryCtxRelease_v2 u8);

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(_flags: u32) -> i32 {
    0
}
