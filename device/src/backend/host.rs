//! The host as a device. It provides only memory, and every command completes before its call returns.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Compiled, Context, Fence, Found, Handles, Memory, Module, Place, Stream, downcast};
use crate::{Backend, DeviceError, DeviceInfo, DeviceKind, InstructionSet, Limits, Result, Source};

/// The alignment of the host's own buffers, which is that of a cache line and of an AVX-512 vector.
const ALIGNMENT: usize = 64;

/// One device for each instruction set that the processor has. The first has the widest, and is called just `host`.
pub(crate) fn find() -> Vec<Found> {
    let compute_units = std::thread::available_parallelism().map_or(1, usize::from);
    let device = |(index, set): (usize, InstructionSet)| {
        let instruction_set = Some(set);
        let info = DeviceInfo {
            id: if index == 0 { "host".into() } else { format!("host:{}", set.selector()) },
            name: format!("the CPU, with {set}"),
            backend: Backend::Host,
            kind: DeviceKind::Cpu,
            driver: format!("none ({set})"),
            memory: None,
            max_allocation: isize::MAX as u64,
            limits: Limits { compute_units, has_f64: true, instruction_set, ..Limits::default() },
        };
        Found { info, handle: 0, open: Box::new(|| Ok(Box::new(Host))) }
    };
    InstructionSet::available().enumerate().map(device).collect()
}

struct Host;

fn no_compiler(source: &Source) -> DeviceError {
    DeviceError::Compile {
        kernel: source.entry.to_string(),
        log: "the host runs no kernels".into(),
    }
}

impl Context for Host {
    fn handles(&self) -> Handles {
        Handles::default()
    }

    unsafe fn adopt_stream(&self, _: usize) -> Result<Box<dyn Stream>> {
        Err(DeviceError::cannot_adopt("the queue", "the host has no driver"))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Host))
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        Ok(HostMemory::new(place, bytes).map(|memory| Box::new(memory) as _))
    }

    fn options(&self) -> String {
        String::new()
    }

    fn compile(&self, source: &Source) -> Result<Compiled> {
        Err(no_compiler(source))
    }

    fn load(&self, source: &Source, _: &[u8]) -> Result<Arc<dyn Module>> {
        Err(no_compiler(source))
    }
}

/// A buffer's memory or pinned memory. Both are accessed by address.
pub(crate) struct HostMemory {
    address: usize,
    place: Place,
    /// The memory is the spare capacity of this vector, unless it is a caller's.
    _allocation: Vec<u8>,
}

impl HostMemory {
    /// Uninitialised memory. No page of it is touched, so each is mapped by the thread that first writes to it.
    fn new(place: Place, bytes: usize) -> Option<Self> {
        let mut allocation = Vec::<u8>::new();
        allocation.try_reserve_exact(bytes.checked_add(ALIGNMENT - 1)?).ok()?;
        let address = (allocation.as_mut_ptr() as usize).next_multiple_of(ALIGNMENT);
        advise_huge_pages(address..address + bytes);
        Some(Self { address, place, _allocation: allocation })
    }

    /// A caller's memory. An empty one gets an address that is aligned and not null, as a slice requires.
    pub(crate) fn adopted(address: usize, bytes: usize) -> Self {
        let (address, place) = (if bytes == 0 { ALIGNMENT } else { address }, Place::Device);
        Self { address, place, _allocation: Vec::new() }
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.address as *mut u8
    }
}

impl Memory for HostMemory {
    fn handle(&self) -> usize {
        if self.place == Place::Pinned { self.address } else { 0 }
    }

    fn on_host(&self) -> Option<&HostMemory> {
        (self.place == Place::Device).then_some(self)
    }
}

/// Asks the kernel to back a large new allocation with transparent huge pages, as NumPy does. Writing it for the first
/// time then takes one page fault for each 2 MiB rather than for each 4 KiB.
pub fn advise_huge_pages(addresses: Range<usize>) {
    #[cfg(target_os = "linux")]
    {
        /// An allocation of this size contains a whole huge page wherever it starts.
        const MIN_BYTES: usize = 4 << 20;
        if addresses.len() >= MIN_BYTES {
            let start = addresses.start.next_multiple_of(rustix::param::page_size());
            // SAFETY: this advice does not change the contents of any memory. If it is refused, nothing is lost.
            unsafe { libc::madvise(start as _, addresses.end - start, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = addresses;
}

fn address_of(memory: &dyn Memory) -> *mut u8 {
    memory.on_host().expect("queues check that buffers belong to their device").address()
}

impl Stream for Host {
    fn handle(&self) -> usize {
        0
    }

    unsafe fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()> {
        // SAFETY: the caller has checked the range.
        unsafe { address_of(memory).write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &dyn Memory,
        at: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller gives `bytes` readable bytes, and has checked the range.
        unsafe { address_of(to).add(at).copy_from(from, bytes) };
        Ok(())
    }

    unsafe fn download(
        &self,
        from: &dyn Memory,
        at: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller gives `bytes` writable bytes, and has checked the range.
        unsafe { address_of(from).add(at).copy_to(to, bytes) };
        Ok(())
    }

    fn fence(&self) -> Result<Box<dyn Fence>> {
        Ok(Box::new(Instant::now()))
    }

    fn wait_for(&self, _: &dyn Fence) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

impl Fence for Instant {
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn since(&self, earlier: &dyn Fence) -> Result<Duration> {
        Ok(self.saturating_duration_since(*downcast(earlier)))
    }
}
