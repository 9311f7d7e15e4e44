// Pictures allocate and free large buffers on many threads, which glibc's allocator answers with page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // The allocator returns freed memory to the system only when it is called, which an idle server does not do.
    std::thread::spawn(|| {
        loop {
            std::thread::sleep(std::time::Duration::from_secs(1));
            mimalloc::collect(false);
        }
    });
    lookalike::cli::main()
}
