//! A frozen matrix, applied to rows.

use std::sync::OnceLock;

use burn::tensor::{Device, Tensor};

use crate::checkpoint::Stored;
use crate::quantized::Quantized;

/// With more rows than this, burn's product is faster than the quantized one.
const FEW: usize = 24;

pub struct Linear {
    stored: Stored,
    device: Device,
    /// [inputs, outputs], made when it is first needed.
    exact: OnceLock<Tensor<2>>,
    quantized: Option<Quantized>,
}

impl Linear {
    pub fn new(stored: &Stored, device: &Device) -> Self {
        Self { stored: stored.clone(), device: device.clone(), exact: OnceLock::new(), quantized: None }
    }

    /// Only the CPU gains by it.
    pub fn quantize(&mut self) {
        if learning::is_cpu(&self.device) {
            self.quantized = Quantized::new(&self.stored.floats(), self.inputs());
        }
    }

    pub fn apply(&self, x: Tensor<2>) -> Tensor<2> {
        if let Some(quantized) = self.quantized.as_ref().filter(|_| x.dims()[0] <= FEW) {
            return learning::matrix(quantized.apply(&learning::values(x)), self.stored.shape[0], &self.device);
        }
        let widen = || learning::matrix(self.stored.floats(), self.inputs(), &self.device).transpose();
        x.matmul(self.exact.get_or_init(widen).clone())
    }

    fn inputs(&self) -> usize {
        self.stored.shape[1..].iter().product()
    }
}
