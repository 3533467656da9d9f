//! A dispatch's images and samplers: as a case file spells them, and what makes them well formed.

use super::Buffer;
use anyhow::{Context, bail, ensure};
use assay_ir::{
    Bindings, Environment, Image, ImageBinding, ImageDescriptor, ImageDim, Sampler, TexelFormat,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[serde(default)]
    set: u32,
    binding: u32,
    element: Option<u32>,
    kind: Kind,
    buffer: Option<String>,
    format: Option<TexelFormat>,
    /// By default, as many dimensions as `size` has numbers.
    dim: Option<ImageDim>,
    size: Option<Vec<u32>>,
    layers: Option<u32>,
    levels: Option<u32>,
    sampler: Option<Sampler>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Storage,
    Sampled,
    Combined,
    Sampler,
}

impl Entry {
    pub fn of(descriptor: &ImageDescriptor, buffers: &[Buffer]) -> Self {
        let (bound, image) = (descriptor.bound, descriptor.bound.image());
        Self {
            set: descriptor.set,
            binding: descriptor.binding,
            element: Some(descriptor.element).filter(|&element| element != 0),
            kind: match (image, bound.sampler()) {
                (None, _) => Kind::Sampler,
                (_, Some(_)) => Kind::Combined,
                _ if bound.is_storage() => Kind::Storage,
                _ => Kind::Sampled,
            },
            buffer: image.map(|image| buffers[image.buffer].name.clone()),
            format: image.map(|image| image.format),
            dim: image.map(|image| image.dim),
            size: image.map(|image| image.size[..image.dim.axes()].to_vec()),
            layers: image.and_then(|image| image.layers),
            levels: image.map(|image| image.levels).filter(|&levels| levels != 1),
            sampler: bound.sampler().copied(),
        }
    }

    pub fn descriptor(
        &self,
        buffer: impl Fn(&str) -> anyhow::Result<usize>,
    ) -> anyhow::Result<ImageDescriptor> {
        let bound = self.bound(buffer);
        let bound = bound.with_context(|| format!("at binding {}:{}", self.set, self.binding))?;
        let mut descriptor = ImageDescriptor::new(self.binding, bound);
        (descriptor.set, descriptor.element) = (self.set, self.element.unwrap_or(0));
        Ok(descriptor)
    }

    fn bound(
        &self,
        buffer: impl Fn(&str) -> anyhow::Result<usize>,
    ) -> anyhow::Result<ImageBinding> {
        Ok(match (self.kind, self.sampler) {
            (Kind::Storage, None) => ImageBinding::Storage(self.image(buffer)?),
            (Kind::Sampled, None) => ImageBinding::Sampled(self.image(buffer)?),
            (Kind::Combined, given) => {
                ImageBinding::Combined(self.image(buffer)?, given.unwrap_or_default())
            }
            (Kind::Sampler, given) if self.buffer.is_none() => {
                ImageBinding::Sampler(given.unwrap_or_default())
            }
            _ => bail!("an image with a sampler is of the kind \"combined\""),
        })
    }

    fn image(&self, buffer: impl Fn(&str) -> anyhow::Result<usize>) -> anyhow::Result<Image> {
        let (Some(name), Some(format), Some(sides)) = (&self.buffer, self.format, &self.size)
        else {
            bail!("an image needs a `buffer`, a `format` and a `size`");
        };
        let dim = self.dim.unwrap_or(match sides.len() {
            1 => ImageDim::D1,
            3 => ImageDim::D3,
            _ => ImageDim::D2,
        });
        ensure!(sides.len() == dim.axes(), "its `size` must have {} numbers", dim.axes());
        let size = std::array::from_fn(|axis| sides.get(axis).copied().unwrap_or(1));
        let mut image = Image::new(buffer(name)?, format, dim, size);
        (image.layers, image.levels) = (self.layers, self.levels.unwrap_or(1));
        Ok(image)
    }
}

/// The buffers that are named must be there.
pub fn check(
    bindings: &Bindings,
    environment: Environment,
    buffers: &[Buffer],
) -> anyhow::Result<()> {
    if bindings.images.is_empty() {
        return Ok(());
    }
    ensure!(environment == Environment::Vulkan, "only a shader takes an `image`");
    let taken = BTreeSet::from_iter(bindings.descriptors.iter().map(|it| (it.set, it.binding)));
    for &ImageDescriptor { set, binding, bound, .. } in &bindings.images {
        ensure!(!taken.contains(&(set, binding)), "binding {set}:{binding} has a buffer too");
        if let Some(fault) = bound.fault() {
            bail!("at binding {set}:{binding}: {fault}");
        }
        let Some(image) = bound.image() else { continue };
        let (needed, Buffer { name, bytes, .. }) = (image.bytes(), &buffers[image.buffer]);
        ensure!(
            needed <= bytes.len(),
            "the image at binding {set}:{binding} takes {needed} bytes, and `{name}` has {}",
            bytes.len()
        );
    }
    Ok(())
}
