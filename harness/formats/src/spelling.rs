//! How scripts spell what we have other words or types for.

/// Whether a script gives a texel as one number, even if its channels are whole bytes.
pub(crate) fn is_one_word(format: assay_ir::TexelFormat) -> bool {
    format.to_string().ends_with("_PACK32")
}

/// Our names are Vulkan's and Amber's, but for their case: `ClampToEdge` is `CLAMP_TO_EDGE`.
pub(crate) fn shouted(variant: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}
