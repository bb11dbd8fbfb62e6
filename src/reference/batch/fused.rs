//! Running a fused program's reference over a batch.

use super::for_each_item;
use crate::problem::fused::{AXES, Arrays, Assembly, Graph};
use crate::reference::elements::Elements;
use crate::reference::fused::{Item, evaluate};
use crate::view::with_float;
use crate::{DType, Float, Result, c64};

fn read(arrays: &Arrays<'_>, at: usize) -> c64 {
    let value = match arrays.dtype {
        DType::U8 => f64::from(Elements::<u8>::of(arrays.buffer).get(at).min(1)).into(),
        DType::U32 => f64::from(Elements::<u32>::of(arrays.buffer).get(at)).into(),
        dtype => with_float!(dtype, T => Elements::<T>::of(arrays.buffer).get(at).to_c64()),
    };
    if arrays.is_conjugated { value.conj() } else { value }
}

fn write(arrays: &Arrays<'_>, at: usize, value: c64) {
    match arrays.dtype {
        DType::U8 => Elements::of(arrays.buffer).set(at, u8::from(value != c64::ZERO)),
        DType::I32 => Elements::of(arrays.buffer).set(at, value.re as i32),
        dtype => with_float!(dtype, T => Elements::of(arrays.buffer).set(at, T::from_c64(value))),
    }
}

struct InBatch<'a> {
    item: usize,
    scalars: &'a [c64],
    operands: &'a [Arrays<'a>],
}

impl Item for InBatch<'_> {
    fn scalar(&self, slot: usize) -> c64 {
        self.scalars[slot]
    }

    fn element(&self, slot: usize, index: [usize; AXES]) -> c64 {
        read(&self.operands[slot], self.operands[slot].position(self.item, index))
    }
}

/// A fused program on its `operands`, in the graph's order.
pub(crate) fn run(
    graph: &Graph,
    scalars: &[c64],
    operands: &[Arrays<'_>],
    status: &Arrays<'_>,
) -> Result<()> {
    let last_uses = graph.last_uses();
    for_each_item(status.items.len, |item| {
        let values = evaluate(graph, &last_uses, &InBatch { item, scalars, operands });
        for (arrays, node) in graph
            .results()
            .map(|(slot, node)| (&operands[slot], node))
            .chain([(status, graph.status)])
        {
            arrays
                .shape
                .indices()
                .zip(&values[node])
                .for_each(|(at, &value)| write(arrays, arrays.position(item, at), value));
        }
        Ok(())
    })
}

pub(crate) fn assemble(&Assembly { values, result, first_item, scatter }: &Assembly<'_>) {
    let positions = Vec::from_iter(result.shape.indices().map(|at| result.position(0, at)));
    let mut sums = Vec::from_iter(
        positions.iter().map(|&at| if first_item == 0 { c64::ZERO } else { read(&result, at) }),
    );
    for item in 0..values.items.len {
        for (nth, at) in values.shape.indices().enumerate() {
            let to = scatter.map_or(nth, |(indices, [_, cols])| {
                let row = read(&indices, indices.position(item, [0; AXES]) + nth / cols.len).re;
                row as usize * cols.len + nth % cols.len
            });
            sums[to] += read(&values, values.position(item, at));
        }
    }
    positions.into_iter().zip(sums).for_each(|(at, sum)| write(&result, at, sum));
}
