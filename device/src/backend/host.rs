//! The host as a device. It provides only memory, and every command completes before its call returns.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Compiled, Context, Fence, Found, Handles, Memory, Module, Place, Stream, downcast};
use crate::process::RwLock;
use crate::{
    Backend, Buffer, DeviceError, DeviceInfo, DeviceKind, InstructionSet, Limits, Result, Source,
};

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

/// Either a buffer's memory, which is accessed under the lock, or pinned memory, which is accessed by address.
pub(crate) struct HostMemory {
    address: usize,
    layout: Layout,
    place: Place,
    /// The lock does not own the bytes, so a forked child keeps them even if they were being written at the fork.
    lock: RwLock<()>,
}

impl HostMemory {
    fn new(place: Place, bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.max(1), Buffer::ALIGNMENT).ok()?;
        // SAFETY: the layout is not empty.
        let address = unsafe { alloc_zeroed(layout) } as usize;
        (address != 0).then(|| Self { address, layout, place, lock: RwLock::new(()) })
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.address as *mut u8
    }

    pub(crate) fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        let _shared = self.lock.read();
        // SAFETY: the bytes are initialised, and the lock keeps writers out.
        read(unsafe { std::slice::from_raw_parts(self.address as _, self.layout.size()) })
    }

    pub(crate) fn write<R>(&self, write: impl FnOnce(&mut [u8]) -> R) -> R {
        let _exclusive = self.lock.write();
        // SAFETY: the bytes are initialised, and the lock keeps all other threads out.
        write(unsafe { std::slice::from_raw_parts_mut(self.address as _, self.layout.size()) })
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

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.address as *mut u8, self.layout) };
    }
}

fn on_host(memory: &dyn Memory) -> &HostMemory {
    memory.on_host().expect("queues check that buffers belong to their device")
}

impl Stream for Host {
    fn handle(&self) -> usize {
        0
    }

    unsafe fn zero(&self, memory: &dyn Memory, bytes: usize) -> Result<()> {
        on_host(memory).write(|memory| memory[..bytes].fill(0));
        Ok(())
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &dyn Memory,
        at: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller gives `bytes` readable bytes.
        let from = unsafe { std::slice::from_raw_parts(from, bytes) };
        on_host(to).write(|to| to[at..][..bytes].copy_from_slice(from));
        Ok(())
    }

    unsafe fn download(
        &self,
        from: &dyn Memory,
        at: usize,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller gives `bytes` writable bytes.
        let to = unsafe { std::slice::from_raw_parts_mut(to, bytes) };
        on_host(from).read(|from| to.copy_from_slice(&from[at..][..bytes]));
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
