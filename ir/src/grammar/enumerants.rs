//! The names and numbers of enumerants and masks, by the kind of operand.

use super::OperandKind;
use rspirv::dr::Operand;

/// Suffixes that say who defined a flag. Assemblers take a promoted flag with or without one.
const VENDORS: [&str; 6] = ["KHR", "EXT", "INTEL", "ALTERA", "NV", "ARM"];

macro_rules! kinds {
    (values: $($value:ident)*; masks: $($mask:ident)*;) => {
        /// `None` if the kind is no enumeration or mask, or has no such value.
        pub fn operand(kind: OperandKind, word: u32) -> Option<Operand> {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(Operand::$value),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(Operand::$mask),)*
                _ => None,
            }
        }

        pub fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }

        pub fn is_named(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$value)|*) || is_mask(kind)
        }

        fn value_name(kind: OperandKind, word: u32) -> Option<String> {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(|value| format!("{value:?}")),)*
                _ => None,
            }
        }

        fn value_number(kind: OperandKind, name: &str) -> Option<u32> {
            match kind {
                $(OperandKind::$value => name.parse::<spirv::$value>().ok().map(|value| value as u32),)*
                _ => None,
            }
        }

        /// Each flag, spelled as a Rust constant, with its bit.
        fn flags(kind: OperandKind) -> Vec<(&'static str, u32)> {
            match kind {
                $(OperandKind::$mask => {
                    spirv::$mask::all().iter_names().map(|(name, flag)| (name, flag.bits())).collect()
                })*
                _ => Vec::new(),
            }
        }
    };
}

kinds! {
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat ImageChannelOrder ImageChannelDataType
        FPRoundingMode FPDenormMode QuantizationModes FPOperationMode OverflowModes LinkageType
        AccessQualifier HostAccessQualifier FunctionParameterAttribute Decoration BuiltIn Scope
        GroupOperation KernelEnqueueFlags Capability RayQueryIntersection
        RayQueryCommittedIntersectionType RayQueryCandidateIntersectionType PackedVectorFormat
        CooperativeMatrixLayout CooperativeMatrixUse TensorClampMode InitializationModeQualifier
        LoadCacheControl StoreCacheControl NamedMaximumNumberOfRegisters FPEncoding
        CooperativeVectorMatrixLayout ComponentType;
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics
        MemoryAccess KernelProfilingInfo RayFlags FragmentShadingRate RawAccessChainOperands
        CooperativeMatrixOperands CooperativeMatrixReduce TensorAddressingOperands
        MatrixMultiplyAccumulateOperands TensorOperands;
}

/// As assembly spells it.
pub fn name(kind: OperandKind, word: u32) -> Option<String> {
    match kind {
        // A Rust name cannot start with a digit, so these carry a prefix.
        OperandKind::Dim => {
            value_name(kind, word).map(|name| name.trim_start_matches("Dim").to_owned())
        }
        OperandKind::CooperativeMatrixOperands if word == 0 => Some("NoneKHR".to_owned()),
        _ if !is_mask(kind) => value_name(kind, word),
        _ if word == 0 => Some("None".to_owned()),
        _ => {
            let set = flags(kind).into_iter().filter(|&(_, bit)| word & bit != 0);
            Some(set.map(|(constant, _)| flag_name(constant)).collect::<Vec<_>>().join("|"))
        }
    }
}

pub fn number(kind: OperandKind, name: &str) -> Option<u32> {
    if !is_mask(kind) {
        return value_number(kind, name).or_else(|| value_number(kind, &format!("Dim{name}")));
    }
    name.split('|').try_fold(0, |mask, flag| Some(mask | flag_bit(kind, flag)?))
}

fn flag_bit(kind: OperandKind, name: &str) -> Option<u32> {
    let name = without_vendor(name);
    if name == "None" {
        return Some(0);
    }
    let matches = |&(constant, _): &(&str, u32)| without_vendor(&flag_name(constant)) == name;
    flags(kind).into_iter().find(matches).map(|(_, bit)| bit)
}

fn without_vendor(name: &str) -> &str {
    VENDORS.iter().find_map(|vendor| name.strip_suffix(vendor)).unwrap_or(name)
}

/// `NOT_NAN` is `NotNaN`.
fn flag_name(constant: &str) -> String {
    let word = |word: &str| match word {
        "NAN" => "NaN".to_owned(),
        _ if word == "NSZ" || VENDORS.contains(&word) => word.to_owned(),
        _ => word[..1].to_owned() + &word[1..].to_lowercase(),
    };
    constant.split('_').filter(|word| !word.is_empty()).map(word).collect()
}
