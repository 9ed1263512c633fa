//! Where tensors live.

use anyhow::{Result, bail};
use burn::tensor::Device;

/// The default comes first. Each of the others is also the cargo feature that builds it in.
pub const DEVICES: [&str; 4] = ["flex", "tch", "cuda", "wgpu"];

/// burn's own CPU device, on the calling thread.
pub fn cpu() -> Device {
    Device::flex()
}

pub fn is_cpu(device: &Device) -> bool {
    *device == cpu()
}

/// No name means the default. The hardware is not touched until a tensor is made.
pub fn device(name: &str) -> Result<Device> {
    Ok(match name {
        "" | "flex" => cpu(),
        #[cfg(feature = "tch")]
        #[expect(deprecated, reason = "burn is phasing LibTorch out")]
        "tch" => Device::libtorch(),
        #[cfg(feature = "cuda")]
        "cuda" => Device::cuda(0),
        #[cfg(feature = "wgpu")]
        "wgpu" => Device::wgpu(Default::default()),
        _ if DEVICES.contains(&name) => {
            bail!("the device `{name}` is not in this build; build with `--features {name}`")
        }
        _ => bail!("there is no device `{name}`; choose from {}", DEVICES.join(", ")),
    })
}
