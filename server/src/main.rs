fn main() -> std::process::ExitCode {
    postroom_server::main()
}
