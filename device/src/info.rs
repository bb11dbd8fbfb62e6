use std::fmt;

use crate::InstructionSet;

/// The interface that a device is driven through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver, with NVRTC as the compiler.
    Cuda,
    /// Any OpenCL 1.2 or later platform.
    OpenCl,
    /// The CPU, through native SIMD code that needs no driver.
    Host,
}

impl Backend {
    /// In the order in which they are searched for the default device.
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::Cuda, Self::OpenCl, Self::Host];
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
            Self::Host => "host",
        })
    }
}

/// The sort of processor that a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU.
    Gpu,
    /// A CPU.
    Cpu,
    /// Any other OpenCL device, such as an FPGA or an emulator of one. It gets the plans of a GPU.
    Accelerator,
}

/// How the items of a subgroup read each other's registers. The numbers are those of `kernels/dialect/shuffle.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    /// PTX `shfl.sync`, on NVIDIA through either back end.
    Ptx = 0,
    /// `cl_intel_subgroups`, whose width a kernel attribute can set.
    Intel = 1,
    /// `cl_khr_subgroup_shuffle`, at the width that the driver chooses.
    Khronos = 2,
    /// The instruction `ds_bpermute`. AMD's own driver has no extension for shuffles.
    Amd = 4,
}

/// The designs of AMD's and Intel's GPUs, as far as they differ in their registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Microarchitecture {
    /// AMD's GCN, and the first CDNA.
    Gcn,
    /// AMD's CDNA 2 and later, from gfx90a on.
    Cdna,
    /// AMD's RDNA, from gfx1010 on.
    Rdna,
    /// Intel's GPUs without matrix engines, such as Tiger Lake's.
    XeLp,
    /// Intel's Arc A series and Flex series, also called DG2.
    XeHpg,
    /// Intel's Ponte Vecchio. Xe2 has the same registers.
    XeHpc,
}

impl Microarchitecture {
    /// Whether a kernel can have twice the registers, at half the occupancy.
    pub fn has_large_grf(self) -> bool {
        matches!(self, Self::XeHpg | Self::XeHpc)
    }
}

/// What CUDA reports about a GPU's multiprocessors. OpenCL has no such queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiprocessor {
    /// The most work-items that can be resident on one multiprocessor.
    pub max_items: usize,
    /// The most groups that can be resident on it.
    pub max_groups: usize,
    /// Its 32-bit registers.
    pub registers: usize,
    /// Its local (shared) memory, in bytes.
    pub local_memory: usize,
    /// The size of the L2 cache that all multiprocessors share, in bytes.
    pub l2_bytes: usize,
    /// How many times faster it computes in `f32` than in `f64`.
    pub f32_to_f64_ratio: usize,
}

/// What a device allows a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Multiprocessors or cores.
    pub compute_units: usize,
    /// The most work-items in one group.
    pub max_group_size: usize,
    /// The most local (shared) memory that one group may use, in bytes.
    pub local_memory: usize,
    /// The subgroup widths at which shuffles work. Empty if there are none.
    pub subgroup_widths: Vec<usize>,
    /// Whether `f64` and `c64` are available.
    pub has_f64: bool,
    /// The width of a work-item's vector registers, in bytes.
    #[doc(hidden)]
    pub vector_bytes: usize,
    /// The kind of shuffle that works at `subgroup_widths`.
    #[doc(hidden)]
    pub shuffle: Option<Shuffle>,
    /// NVIDIA's compute capability, such as 90 for 9.0. Kernels may contain PTX only if there is one.
    #[doc(hidden)]
    pub ptx_arch: Option<u32>,
    /// `None` unless it is an NVIDIA GPU that the CUDA driver describes.
    #[doc(hidden)]
    pub multiprocessor: Option<Multiprocessor>,
    /// `None` unless it is an AMD or Intel GPU with its maker's own driver.
    #[doc(hidden)]
    pub microarchitecture: Option<Microarchitecture>,
    /// Whether the system may stop a kernel that runs for more than a second or two, as it does on a GPU with a display.
    #[doc(hidden)]
    pub has_watchdog: bool,
    /// `None` unless it is a host device.
    #[doc(hidden)]
    pub instruction_set: Option<InstructionSet>,
}

impl Limits {
    /// Whether kernels may use `mma.sync` and asynchronous copies.
    #[doc(hidden)]
    pub fn has_tensor_cores(&self) -> bool {
        self.ptx_arch >= Some(80)
    }
}

impl Default for Limits {
    /// The least that a device may offer.
    fn default() -> Self {
        Self {
            compute_units: 1,
            max_group_size: 1,
            local_memory: 0,
            subgroup_widths: Vec::new(),
            has_f64: false,
            vector_bytes: 4,
            shuffle: None,
            ptx_arch: None,
            multiprocessor: None,
            microarchitecture: None,
            has_watchdog: false,
            instruction_set: None,
        }
    }
}

/// A description of one device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The selector that opens this device, such as `cuda:0`. For a device in a caller's own OpenCL
    /// context it is only a name, such as `opencl:0+1`, and opens nothing.
    pub id: String,
    /// The vendor's name for it.
    pub name: String,
    /// The interface that it is driven through.
    pub backend: Backend,
    /// The sort of processor.
    pub kind: DeviceKind,
    /// The versions of its driver and compiler.
    pub driver: String,
    /// Its memory in bytes, or `None` for the host.
    pub memory: Option<u64>,
    /// The size of its largest allocation, in bytes.
    pub max_allocation: u64,
    /// What it allows a kernel.
    pub limits: Limits,
}

impl DeviceInfo {
    /// Whether the host is preferred to it, as it is to every OpenCL device that is not a GPU.
    #[doc(hidden)]
    pub fn ranks_below_host(&self) -> bool {
        self.backend == Backend::OpenCl && self.kind != DeviceKind::Gpu
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}
