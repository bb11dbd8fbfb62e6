//! The text whose digest names a program in a tuning file.
//!
//! This is a stored format. Whatever a program of plain matrices does not use is left out, so that adding to the
//! language changes no key.

use itertools::Itertools;

use super::{Graph, MATRIX_PRODUCT, Node, Operand, Operation, Shape};

fn shape_text(shape: Shape) -> String {
    format!("{:?}", &shape[if shape.is_matrix() { 2 } else { 0 }..])
}

fn operation_text(operation: Operation) -> String {
    match operation {
        Operation::Product { factors, labels: MATRIX_PRODUCT, alpha, beta, addend } => format!(
            "Product {{ factors: {factors:?}, alpha: {alpha}, beta: {beta}, addend: {addend:?} }}"
        ),
        Operation::Solve { factors, a, pivots, b } if pivots == a => {
            format!("Solve {{ factors: {factors:?}, a: {a:?}, b: {b:?} }}")
        }
        _ => format!("{operation:?}"),
    }
}

impl Graph {
    pub(crate) fn key(&self) -> String {
        let Self { dtype, operands, scalars, tables, nodes, status } = self;
        let operand = |Operand { name, role, shape, result, .. }: &Operand| {
            let shape = shape_text(*shape);
            format!(
                "Operand {{ name: {name:?}, role: {role:?}, shape: {shape}, result: {result:?} }}"
            )
        };
        let node = |&Node { operation, shape, is_real }: &Node| {
            let (operation, shape) = (operation_text(operation), shape_text(shape));
            let real = if is_real { ", real" } else { "" };
            format!("Node {{ operation: {operation}, shape: {shape}{real} }}")
        };
        let (operands, nodes) =
            (operands.iter().map(operand).join(", "), nodes.iter().map(node).join(", "));
        let tables =
            if tables.is_empty() { String::new() } else { format!(", tables: {tables:?}") };
        format!(
            "Graph {{ dtype: {dtype:?}, operands: [{operands}], scalars: {scalars:?}, nodes: [{nodes}], \
             status: {status}{tables} }}"
        )
    }
}
