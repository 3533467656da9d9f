//! This machine's processor. A driver that runs on it picks its instructions by what it has.

/// How the names start of the x86 flags that code generators go by. The rest are the kernel's concern.
const X86_EXTENSIONS: [&str; 12] =
    ["sse", "ssse", "pni", "avx", "fma", "f16c", "bmi", "abm", "popcnt", "gfni", "amx", "apx"];

/// Its name, its architecture and the extensions of its instruction set.
pub fn describe() -> String {
    described_by(&std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default())
}

fn described_by(cpuinfo: &str) -> String {
    let field = |name: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map_or("", |(_, value)| value.trim())
    };
    let flags = field("flags").split_whitespace();
    let x86 = flags.filter(|flag| X86_EXTENSIONS.iter().any(|start| flag.starts_with(start)));
    // Linux calls SSE3 by its code name. Arm and RISC-V list nothing but extensions.
    let x86 = x86.map(|flag| if flag == "pni" { "sse3" } else { flag });
    let others = ["Features", "isa"].into_iter().flat_map(|name| field(name).split_whitespace());
    let extensions = x86.chain(others).collect::<Vec<_>>().join(" ");
    let parts = [field("model name"), std::env::consts::ARCH, &extensions];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_instruction_set_is_listed() {
        let x86 =
            "model\t: 1\nmodel name\t: A Chip\nflags\t\t: fpu sse2 pni hypervisor avx512f f16c\n";
        let architecture = std::env::consts::ARCH;
        assert_eq!(described_by(x86), format!("A Chip, {architecture}, sse2 sse3 avx512f f16c"));
        assert_eq!(
            described_by("Features\t: fp asimd sve\n"),
            format!("{architecture}, fp asimd sve")
        );
    }
}
