//! Our names for a sampler's settings are Vulkan's and Amber's, but for their case.

/// `ClampToEdge` is `CLAMP_TO_EDGE`.
pub(crate) fn shouted(variant: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}
