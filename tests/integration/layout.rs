use manymat::{Error, Layout};

#[test]
fn offsets_counts_and_space() {
    let flat = Layout::new((4, 3)).unwrap();
    assert_eq!(
        (flat.strides(), flat.offset((1, 2)), flat.len(), flat.space()),
        (vec![1, 4], Ok(9), 12, 12)
    );

    let nested = Layout::with_strides((4, (2, 4)), (2, (1, 8))).unwrap();
    assert_eq!(
        [nested.offset((1, 3)), nested.offset((1, (1, 1))), nested.offset(13)],
        [Ok(11), Ok(11), Ok(11)]
    );
    assert_eq!((nested.shape(), nested.len(), nested.space()), (vec![4, 8], 32, 32));

    let gapped = Layout::with_strides(((2, 3), 4, 3), ((2, 4), 12, 48)).unwrap();
    assert_eq!(
        [gapped.offset((5, 2, 1)), gapped.offset(((1, 2), 2, 1)), gapped.offset(41)],
        [Ok(82), Ok(82), Ok(82)]
    );
    assert_eq!((gapped.len(), gapped.space()), (72, 143));

    let backwards = Layout::with_strides([3, 2], [-2, 0]).unwrap();
    assert_eq!((backwards.offset([2, 1]), backwards.space()), (Ok(-4), 5));
    assert_eq!(Layout::new((0, 5)).unwrap().space(), 0);
}

#[test]
fn unrolled_merged_and_linear_forms() {
    let layout = Layout::new(((2, 2), 2)).unwrap();
    let forms =
        [layout, layout.unrolled(), layout.merged(), layout.linear()].map(|form| form.to_string());
    assert_eq!(forms, ["((2,2),2):((1,2),4)", "(2,2,2):(1,2,4)", "(4,2):(1,4)", "(8):(1)"]);

    // Strides that do not merge keep their leaves, and every index keeps its offset.
    let layout = Layout::with_strides(((2, (1, 3)), (2, 2)), ((1, (7, 5)), (20, 40))).unwrap();
    assert_eq!(layout.merged().to_string(), "((2,3),4):((1,5),20)");
    assert_eq!(layout.linear().shape(), [24]);
    for form in [layout.unrolled(), layout.merged(), layout.linear()] {
        assert!((0..24).all(|index| form.offset(index) == layout.offset(index)), "{form}");
    }
    assert_eq!(layout.mode(0).unwrap().to_string(), "(2,(1,3)):(1,(7,5))");
    assert_eq!(layout.mode(2), None);
}

#[test]
fn bad_layouts_and_coordinates_are_refused() {
    let layouts = [
        Layout::with_strides((4, (2, 4)), (2, 1)),
        Layout::with_strides((4, 2), (1, 4, 8)),
        Layout::new((-1, 2)),
        Layout::new([2; 13]),
        Layout::new((2, Vec::<usize>::new())),
        Layout::new([1u64 << 32; 2]),
        Layout::with_strides([3], [isize::MAX]),
        Layout::with_strides([2], [isize::MIN]),
    ];
    assert!(
        layouts.iter().all(|layout| matches!(layout, Err(Error::Layout { .. }))),
        "{layouts:?}"
    );
    let layout = Layout::new((4, (2, 4))).unwrap();
    let offsets = [
        layout.offset(32),
        layout.offset(-1),
        layout.offset((4, 0)),
        layout.offset((0, 0, 0)),
        layout.offset((0, (2, 0))),
    ];
    assert!(
        offsets.iter().all(|offset| matches!(offset, Err(Error::Layout { .. }))),
        "{offsets:?}"
    );
}
