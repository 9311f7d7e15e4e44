// Pictures allocate and free large buffers on many threads, which glibc's allocator answers with page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lookalike::memory::tune_allocator();
    lookalike::cli::main()
}
