fn main() -> std::process::ExitCode {
    nestwise::cli::main()
}
