//! Whether a driver can be given a run's images and samplers.

use super::admit::{LAST_BINDING, Lack, require};
use assay_ir::{
    AddressMode, Bindings, Feature, Features, ImageBinding, ImageDim, ImageUse, Type,
    spirv::Capability,
};

/// What the bindings need, whether the module uses them or not.
pub fn features(bindings: &Bindings) -> impl Iterator<Item = Feature> {
    let mut modes =
        bindings.images.iter().filter_map(|it| it.bound.sampler()).flat_map(|it| it.address);
    let mirrors = modes.any(|mode| mode == AddressMode::MirrorClampToEdge);
    let images = (!bindings.images.is_empty()).then_some(Feature::Images);
    images.into_iter().chain(mirrors.then_some(Feature::MirrorClampToEdge))
}

/// Likewise.
pub fn capability(bindings: &Bindings) -> Option<Capability> {
    let mut cubes = bindings.bound_images().filter(|image| image.dim == ImageDim::Cube);
    cubes.any(|cube| cube.layers.is_some()).then_some(Capability::SampledCubeArray)
}

pub(super) fn check(offered: &Features, bindings: &Bindings) -> Result<(), Lack> {
    features(bindings).try_for_each(|it| require(offered.has(it), || it.to_string()))?;
    require(capability(bindings).is_none_or(|it| offered.has_capability(it)), || {
        "arrays of cubes".into()
    })?;
    for ((set, binding), array) in bindings.image_arrays() {
        let place = format!("set {set}, binding {binding}");
        require(binding <= LAST_BINDING, || format!("a binding as high as {place}"))?;
        let kind = array[0].bound.descriptor_type();
        let regular = (array.iter().zip(0..))
            .all(|(each, element)| each.element == element && each.bound.descriptor_type() == kind);
        require(regular, || format!("an array with holes or of mixed kinds at {place}"))?;
        array.iter().try_for_each(|each| check_format(offered, &each.bound))?;
    }
    Ok(())
}

fn check_format(offered: &Features, bound: &ImageBinding) -> Result<(), Lack> {
    let Some((image, wanted)) = bound.image().zip(ImageUse::of(bound)) else { return Ok(()) };
    require(offered.images.allows(image.format, wanted), || format!("{wanted} of {}", image.format))
}

/// Vulkan wants a descriptor for each of the `count` handles that a variable holds.
pub(super) fn check_bound(
    bindings: &Bindings,
    (set, binding): (u32, u32),
    handle: &Type,
    count: u64,
) -> Result<(), Lack> {
    let here = bindings.images.iter().filter(|each| (each.set, each.binding) == (set, binding));
    require(here.filter(|each| each.bound.suits(handle)).count() as u64 >= count, || {
        format!(
            "a launch that does not bind {} at set {set}, binding {binding}",
            handle.handle_name()
        )
    })
}
