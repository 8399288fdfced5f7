fn main() -> std::process::ExitCode {
    memprofile::run_command_line()
}
