fn main() -> std::process::ExitCode {
    git_delivery::cli::main()
}
