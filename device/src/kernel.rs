use std::borrow::Cow;
use std::fmt::Write;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::Buffer;
use crate::backend::Module;
use crate::disk_cache::DiskCache;
use crate::process::DriverObject;

/// A kernel's text and the constants that it is compiled with.
#[derive(Clone, Debug, Eq)]
pub struct Source {
    /// The name of the kernel function.
    pub entry: Cow<'static, str>,
    /// The number of work-items in a group, which the kernel sees as `GROUP_SIZE`.
    pub group_size: usize,
    /// The bytes of local (shared) memory per group, which the kernel sees as `LOCAL_BYTES`.
    pub local_bytes: usize,
    /// Whether the kernel itself waits for earlier ones before it touches memory, so that it can be launched while they run.
    pub may_start_early: bool,
    /// The adjacent work-items among which the kernel shuffles. A subgroup must be a multiple of this.
    pub shuffle_width: usize,
    body: Arc<str>,
    defines: Vec<(&'static str, &'static str, i64)>,
}

impl Source {
    /// The source of the kernel function `entry`. `body` must be self-contained, with no `#include`.
    pub fn new(entry: impl Into<Cow<'static, str>>, body: Arc<str>, group_size: usize) -> Self {
        let entry = entry.into();
        Self {
            entry,
            group_size,
            local_bytes: 0,
            may_start_early: false,
            shuffle_width: 1,
            body,
            defines: Vec::with_capacity(16),
        }
    }

    /// Defines the macro whose name is `prefix` followed by `name`.
    pub fn define(&mut self, prefix: &'static str, name: &'static str, value: i64) {
        self.defines.push((prefix, name, value));
    }

    /// Defines each name as its value.
    pub fn define_all(&mut self, macros: impl IntoIterator<Item = (&'static str, usize)>) {
        self.defines.extend(macros.into_iter().map(|(name, value)| ("", name, value as i64)));
    }

    /// The value of the macro `name`, if it was defined without a prefix.
    pub fn value_of(&self, name: &str) -> Option<i64> {
        self.defines.iter().find(|define| (define.0, define.1) == ("", name)).map(|define| define.2)
    }

    /// The complete text for the compiler: the macro definitions, followed by the body.
    pub fn text(&self) -> String {
        let launch = [
            ("", "GROUP_SIZE", self.group_size as i64),
            ("", "LOCAL_BYTES", self.local_bytes as i64),
        ];
        let mut text = String::new();
        for (prefix, name, value) in launch.iter().chain(&self.defines) {
            // Writing to a string cannot fail.
            let _ = writeln!(text, "#define {prefix}{name} {value}");
        }
        text + &self.body
    }

    /// The text with the entry's name in place of the body. Tuning files store a [`digest`] of it.
    pub fn constants(&self) -> String {
        Self { body: (*self.entry).into(), ..self.clone() }.text()
    }
}

/// A 16-digit hexadecimal hash of `text`, which is the same in every release.
pub fn digest(text: &str) -> String {
    DiskCache::key(&[text])[..16].into()
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        let launch = |of: &Self| (of.group_size, of.local_bytes);
        // Bodies are long and nearly always shared, so compare their addresses first.
        let is_same_body = || Arc::ptr_eq(&self.body, &other.body) || self.body == other.body;
        self.entry == other.entry
            && launch(self) == launch(other)
            && self.defines == other.defines
            && is_same_body()
    }
}

impl Hash for Source {
    // Only the macros' values are hashed. They distinguish variants, and keep a look-up far cheaper than a launch.
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.entry, self.group_size).hash(state);
        self.defines.iter().for_each(|(_, _, value)| value.hash(state));
    }
}

/// A compiled kernel, loaded on one device.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) module: DriverObject<Arc<dyn Module>>,
    pub(crate) device: &'static str,
}

impl Kernel {
    /// Whether the kernel spills registers to memory. It is false unless the driver is CUDA or AMD's or Intel's own.
    pub fn spills(&self) -> bool {
        self.module.spills()
    }
}

/// One argument of a launch.
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    /// A buffer that the kernel only reads.
    Read(&'a Buffer),
    /// A buffer that the kernel writes, and may read.
    Write(&'a Buffer),
    /// The bytes of a value.
    Value(&'a [u8]),
}

impl<'a> Arg<'a> {
    /// The maximum number of arguments of a kernel.
    pub const MAX_COUNT: usize = 20;

    pub(crate) fn buffer(self) -> Option<&'a Buffer> {
        match self {
            Self::Read(buffer) | Self::Write(buffer) => Some(buffer),
            Self::Value(_) => None,
        }
    }
}
