//! Giving each process of a parallel job its own device.

use std::ffi::OsString;

use crate::runtime::device::candidates;
use crate::{Device, DeviceInfo, Error, Result};

/// The variables in which launchers pass the node-local rank. A launcher comes before any that it can run inside.
const VARIABLES: [&str; 10] = [
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MVP_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "FLUX_TASK_LOCAL_ID",
    "PALS_LOCAL_RANKID",
    "PMI_LOCAL_RANK",
    "JSM_NAMESPACE_LOCAL_RANK",
    "SLURM_LOCALID",
];

impl Device {
    /// Calls [`for_rank`](Self::for_rank) with the node-local rank that torchrun, an MPI launcher or a scheduler such
    /// as Slurm gave this process. Without a launcher, the rank is zero.
    pub fn for_local_rank() -> Result<Self> {
        Self::for_rank(local_rank(std::env::var_os)?)
    }

    /// Opens the device for a node-local rank. Ranks are assigned round-robin to the [best](Self::best) device and
    /// the others of the same kind and driver, so ranks share devices if there are too few.
    pub fn for_rank(local_rank: usize) -> Result<Self> {
        Self::open(&round_robin(&candidates(|_| true)?, local_rank).id)
    }
}

fn local_rank(variable: impl Fn(&'static str) -> Option<OsString>) -> Result<usize> {
    let set = |name| Some((name, variable(name).filter(|value| !value.is_empty())?));
    let Some((name, value)) = VARIABLES.into_iter().find_map(set) else { return Ok(0) };
    let rank = value.to_str().and_then(|text| text.trim().parse().ok());
    rank.ok_or_else(|| Error::argument(name, format!("{value:?} is not a non-negative integer")))
}

/// `candidates` must not be empty, and must start with the best device.
fn round_robin<'a>(candidates: &[&'a DeviceInfo], rank: usize) -> &'a DeviceInfo {
    let class = |info: &'a DeviceInfo| (info.backend, info.kind, &info.driver);
    let peers =
        Vec::from_iter(candidates.iter().filter(|info| class(info) == class(candidates[0])));
    peers[rank % peers.len()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, DeviceKind};

    fn rank_in(environment: &[(&str, &str)]) -> Result<usize> {
        local_rank(|name| environment.iter().find(|(set, _)| *set == name).map(|it| it.1.into()))
    }

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        assert_eq!(rank_in(&[]), Ok(0));
        assert_eq!(rank_in(&[("SLURM_LOCALID", "3"), ("LOCAL_RANK", "")]), Ok(3));
        let launchers = [
            "LOCAL_RANK",
            "OMPI_COMM_WORLD_LOCAL_RANK",
            "MVP_COMM_WORLD_LOCAL_RANK",
            "MV2_COMM_WORLD_LOCAL_RANK",
            "MPI_LOCALRANKID",
            "FLUX_TASK_LOCAL_ID",
            "PALS_LOCAL_RANKID",
            "PMI_LOCAL_RANK",
            "JSM_NAMESPACE_LOCAL_RANK",
        ];
        for inner in launchers {
            assert_eq!(rank_in(&[(inner, "2")]), Ok(2));
            assert_eq!(rank_in(&[("SLURM_LOCALID", "0"), (inner, "2")]), Ok(2));
        }
        let outcome = rank_in(&[("LOCAL_RANK", "-1"), ("SLURM_LOCALID", "0")]);
        assert!(matches!(outcome, Err(Error::Argument { name: "LOCAL_RANK", .. })));
    }

    #[test]
    fn ranks_are_assigned_round_robin_to_the_best_device_and_its_peers() {
        let host = Device::open("host").unwrap();
        let made_up = |(id, backend, driver): (&str, _, &str)| {
            let mut info = host.info().clone();
            (info.id, info.backend, info.driver) = (id.into(), backend, driver.into());
            info.kind = DeviceKind::Gpu;
            info
        };
        let node = [
            ("cuda:0", Backend::Cuda, "NVIDIA"),
            ("cuda:1", Backend::Cuda, "NVIDIA"),
            ("opencl:0", Backend::OpenCl, "NVIDIA"),
            ("opencl:1", Backend::OpenCl, "NVIDIA"),
            ("opencl:2", Backend::OpenCl, "integrated"),
        ];
        let node = node.map(made_up);
        let node = Vec::from_iter(node.iter().chain([host.info()]));
        let assigned =
            |from: usize| [0, 1, 2].map(|rank| round_robin(&node[from..], rank).id.as_str());
        assert_eq!(assigned(0), ["cuda:0", "cuda:1", "cuda:0"]);
        assert_eq!(assigned(2), ["opencl:0", "opencl:1", "opencl:0"]);
        assert_eq!(assigned(5), ["host"; 3]);
    }
}
