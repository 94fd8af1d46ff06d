//! Where networks compute: what `--device` names.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};

use crate::data::InputKind;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceChoice {
    /// A real GPU for images, if this build reaches one, and otherwise the CPU.
    #[default]
    Auto,
    Cpu,
    Wgpu,
    Cuda,
}

impl DeviceChoice {
    /// Burn panics on the first use of a device that is not there, so this looks first.
    pub fn open(self, kind: InputKind) -> Result<Device> {
        match self {
            Self::Auto if kind.defaults().has_large_networks => {
                let gpu = cuda().or_else(|| wgpu(false));
                Ok(gpu.unwrap_or_else(Device::flex))
            }
            Self::Auto | Self::Cpu => Ok(Device::flex()),
            Self::Wgpu if !cfg!(feature = "wgpu") => Err(not_in_this_build("wgpu")),
            Self::Wgpu => {
                wgpu(true).ok_or_else(|| no_gpu("wgpu", "install a Vulkan, Metal or DirectX 12 driver"))
            }
            Self::Cuda if !cfg!(feature = "cuda") => Err(not_in_this_build("cuda")),
            Self::Cuda => cuda().ok_or_else(|| no_gpu("cuda", "install NVIDIA's driver and CUDA")),
        }
    }

    /// For commands that only run a target, which is always done on the CPU.
    pub fn open_for_target(self) -> Result<()> {
        if self.open(InputKind::Table)? != Device::flex() {
            tracing::warn!(
                "--device has no effect here: a target runs on the CPU, so that its answers never vary"
            );
        }
        Ok(())
    }
}

fn no_gpu(name: &str, remedy: &str) -> Error {
    Error::Input(format!("--device {name} found no GPU; {remedy}, or use --device cpu"))
}

fn not_in_this_build(name: &str) -> Error {
    Error::Input(format!(
        "--device {name} is not in this build; run `cargo install --locked --path . --features {name}` \
         in Mimetry's source, or use --device cpu"
    ))
}

/// The device, as the user should hear of it.
pub fn describe(device: &Device) -> String {
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    if let Some(identity) = device.identity() {
        return identity.name;
    }
    assert_eq!(*device, Device::flex());
    format!("the CPU, with {}", mimetry_kernels::instruction_set())
}

/// Software adapters are far slower than our CPU kernels, so only `any_adapter` takes one.
#[cfg(feature = "wgpu")]
fn wgpu(any_adapter: bool) -> Option<Device> {
    use burn::tensor::{DeviceKind, DeviceType};

    let present = Device::enumerate(DeviceType::Wgpu).into_vec();
    let cards = [DeviceKind::DiscreteGpu(0), DeviceKind::IntegratedGpu(0)].map(Device::wgpu);
    let card = cards.into_iter().find(|card| present.contains(card));
    card.or(present.into_iter().find(|_| any_adapter))
}

#[cfg(not(feature = "wgpu"))]
fn wgpu(_any_adapter: bool) -> Option<Device> {
    None
}

#[cfg(feature = "cuda")]
fn cuda() -> Option<Device> {
    Device::enumerate(burn::tensor::DeviceType::Cuda).into_vec().into_iter().next()
}

#[cfg(not(feature = "cuda"))]
fn cuda() -> Option<Device> {
    None
}
