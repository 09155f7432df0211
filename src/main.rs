fn main() -> std::process::ExitCode {
    toolgate::run()
}
