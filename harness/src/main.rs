fn main() -> std::process::ExitCode {
    spirv_assay::cli::main()
}
