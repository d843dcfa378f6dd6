fn main() -> std::process::ExitCode {
    workbuddy_mcp::main()
}
