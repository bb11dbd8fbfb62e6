//! An estimate of how much of the device a schedule keeps busy. It shows plans that have too few groups for their work.

/// One launch's work for each item, and the groups that share it.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    /// In multiply-adds.
    pub(crate) work: f64,
    /// It is below one if a group takes several items.
    pub(crate) groups: f64,
}

impl Load {
    /// The multiply-adds that take about as long as moving one element to or from global memory.
    pub(crate) const PER_ELEMENT: f64 = 32.0;

    /// The share of so many multiprocessors that is busy while `loads` run on `count` items, averaged over their time.
    pub(crate) fn busy_share(loads: &[Self], count: usize, multiprocessors: usize) -> Option<f64> {
        let share =
            |load: &Self| ((load.groups * count as f64).ceil() / multiprocessors as f64).min(1.0);
        let working = || loads.iter().filter(|load| load.work * load.groups > 0.0);
        let time: f64 = working().map(|load| load.work / share(load)).sum();
        (count > 0 && time > 0.0).then(|| working().map(|load| load.work).sum::<f64>() / time)
    }
}
