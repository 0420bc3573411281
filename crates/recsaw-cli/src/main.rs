//! The `recsaw` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    recsaw_cli::main(std::env::args_os()).into()
}
