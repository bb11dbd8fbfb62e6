//! `manymat devices`

use std::io::{self, Write};

use anyhow::Result;
use manymat::interop::bindings::select;
use manymat::{Backend, Device, DeviceInfo, survey};

/// Lists all devices. `chosen` is the one that the other commands would use, or the reason why none opens.
pub fn run(chosen: manymat::Result<Device>) -> Result<()> {
    let mut out = io::stdout().lock();
    for listed in &survey().devices {
        // The host is listed once, with the instruction set that was chosen.
        let info = match &chosen {
            Ok(device)
                if listed.backend == Backend::Host && device.info().backend == Backend::Host =>
            {
                device.info()
            }
            _ => listed,
        };
        let is_chosen = chosen.as_ref().is_ok_and(|device| device.info().id == info.id);
        writeln!(out, "{info}{}", if is_chosen { "  [chosen]" } else { "" })?;
        writeln!(out, "    {}", details(info)?.join("\n    "))?;
        if let (true, Ok(device)) = (is_chosen, &chosen) {
            writeln!(out, "    {}", crate::tune::status(device))?;
        }
    }
    for missing in &survey().missing {
        writeln!(out, "{} is missing: {}", missing.backend, missing.reason)?;
    }
    chosen?;
    Ok(())
}

fn details(info: &DeviceInfo) -> Result<Vec<String>> {
    let limits = &info.limits;
    if info.backend == Backend::Host {
        let others = select("host")?.into_iter().filter(|other| other.id != info.id);
        let others = Vec::from_iter(others.map(|other| other.id.as_str()));
        let mut lines = vec![format!(
            "native SIMD code on {} threads; needs no driver, and compiles nothing",
            rayon::current_num_threads()
        )];
        if !others.is_empty() {
            lines.push(format!("with other instruction sets: {}", others.join(", ")));
        }
        return Ok(lines);
    }
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    let subgroups = match limits.subgroup_widths.as_slice() {
        [] => "no subgroups".into(),
        widths => format!("subgroups of {widths:?}"),
    };
    Ok(vec![
        format!("{:?}; {}", info.kind, info.driver),
        format!(
            "{:.1} GiB, up to {:.1} GiB an allocation; {}",
            gib(info.memory.unwrap_or_default()),
            gib(info.max_allocation),
            if limits.has_f64 { "has f64" } else { "no f64" }
        ),
        format!(
            "{} compute units; groups of up to {} with {} KiB of local memory; {subgroups}",
            limits.compute_units,
            limits.max_group_size,
            limits.local_memory >> 10
        ),
    ])
}
