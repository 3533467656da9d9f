//! Names in debug information that the grammar's tables lack.

/// The instructions that versions after 100 of `NonSemantic.Shader.DebugInfo` add.
const LATER_INSTRUCTIONS: [(&str, u32); 2] =
    [("DebugTypeVectorIdEXT", 109), ("DebugTypeCooperativeMatrixKHR", 110)];

/// The enumerations of `OpenCL.DebugInfo.100`, each numbered from 0. No two share a name.
const ENUMERATIONS: [&str; 5] = [
    "Unspecified Address Boolean Float Signed SignedChar Unsigned UnsignedChar",
    "Class Structure Union",
    "ConstType VolatileType RestrictType AtomicType",
    "Deref Plus Minus PlusUconst BitPiece Swap Xderef StackValue Constu Fragment",
    "ImportedModule ImportedDeclaration",
];

/// Its flags without `Flag`, from the lowest bit up.
const FLAGS: &str = "IsProtected IsPrivate IsLocal IsDefinition FwdDecl Artificial Explicit \
    Prototyped ObjectPointer StaticMember IndirectVariable LValueReference RValueReference \
    IsOptimized IsEnumClass TypePassByValue TypePassByReference";

pub fn later_instruction(name: &str) -> Option<u32> {
    LATER_INSTRUCTIONS.iter().find(|known| known.0 == name).map(|known| known.1)
}

/// An enumerant or a mask of `OpenCL.DebugInfo.100`.
pub fn operand(text: &str) -> Option<u32> {
    let place = |names: &str, name: &str| names.split(' ').position(|each| each == name);
    let flag = |name: &str| match name {
        "None" => Some(0),
        "FlagIsPublic" => Some(3),
        _ => Some(1 << place(FLAGS, name.strip_prefix("Flag")?)?),
    };
    (ENUMERATIONS.iter().find_map(|names| Some(place(names, text)? as u32)))
        .or_else(|| text.split('|').try_fold(0, |mask, name| Some(mask | flag(name)?)))
}
