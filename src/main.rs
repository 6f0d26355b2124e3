/// A large plan is many small allocations, and with the system's allocator their page faults cost more than reading it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    git_delivery::cli::main()
}
