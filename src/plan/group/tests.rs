//! Group routines on made-up devices, and against NVRTC.

use itertools::iproduct;

use super::{Descriptor, Kind, Specification};
use crate::plan::Policy;
use crate::plan::made_up::{amd, compile_with_nvrtc, cpu, intel, nvidia, phone};
use crate::{DType, Error};

fn gemm(dtype: DType, n: usize) -> Specification {
    let routines = vec![("multiply".into(), Descriptor::new(Kind::Product, [[n; 2]; 3]))];
    Specification { routines, ..Specification::new(dtype) }
}

#[test]
fn every_size_fits_every_device() {
    for (device, n) in iproduct!([nvidia(90), amd(), intel(), phone(), cpu()], [1, 7, 32, 90, 500])
    {
        let library = gemm(DType::C32, n).library(&device).unwrap();
        assert!(library.local_bytes <= device.limits.local_memory, "{n}");
        assert!(library.group_shape.group_size() <= device.limits.max_group_size, "{n}");
    }
}

#[test]
fn a_policy_sets_the_team_size_or_reports_the_available_widths() {
    let with = |policy| Specification { policy, ..gemm(DType::F32, 4) };
    assert_eq!(with(Policy::Auto).library(&amd()).unwrap().group_shape.team_size, 4);
    assert_eq!(with(Policy::Subgroup64).library(&amd()).unwrap().group_shape.team_size, 64);
    let lacking = Error::SubgroupWidth { requested: 32, available: vec![64] };
    assert_eq!(with(Policy::Subgroup32).library(&amd()).unwrap_err(), lacking);
}

#[test]
#[ignore = "needs NVRTC on the library path"]
fn nvrtc_keeps_a_users_product_in_registers() {
    const TEXT: &str = "MM_KERNEL product(MM_VIEW(a), MM_VIEW(b), MM_VIEW(c), MM_LAUNCH) {
        MM_BEGIN(team);
        multiply(team, mm_from_real(1), MM_MATRIX(team, a), MM_MATRIX(team, b), mm_from_real(0), MM_MATRIX(team, c));
    }";
    compile_with_nvrtc(|device| {
        let source = |(dtype, n)| {
            let library = gemm(dtype, n).library(device).unwrap();
            (format!("{dtype} {n}"), library.source("product", TEXT).unwrap())
        };
        iproduct!([DType::F32, DType::C64], [8, 16, 32]).map(source).collect()
    });
}
