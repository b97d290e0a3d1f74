//! The inputs of a whole program.

use std::collections::BTreeMap;

use crate::{HostTensor, Input, Program, Step};

impl Program {
    /// Whether another seed gives it other inputs.
    pub fn is_seeded(&self) -> bool {
        self.inputs().iter().any(|input| input.fill.is_drawn())
            || self.flatten().any(|step| matches!(step, Step::Derivative(own) if own.directions.is_empty()))
    }

    /// The seeded streams that the inputs copy from, each as long as its largest reader.
    pub fn streams(&self, seed: u64) -> BTreeMap<String, HostTensor> {
        let mut largest: BTreeMap<String, Input> = BTreeMap::new();
        for input in self.inputs().into_iter().filter(|input| input.fill.constant().is_none()) {
            if largest.get(&input.stream).is_none_or(|known| known.elements() < input.elements()) {
                largest.insert(input.stream.clone(), input);
            }
        }
        largest.into_iter().map(|(name, input)| (name, input.values(seed))).collect()
    }

    fn inputs(&self) -> Vec<Input> {
        self.flatten()
            .flat_map(|step| match step {
                Step::Input(input) => vec![input.clone()],
                Step::Each { input, shapes, .. } => {
                    shapes.iter().map(|shape| input.with_shape(shape)).collect()
                }
                _ => Vec::new(),
            })
            .collect()
    }
}
