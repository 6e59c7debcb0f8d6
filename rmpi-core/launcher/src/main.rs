//! `rmpirun`: starts the ranks of an rmpi job on this machine and watches them.

mod command_line;

fn main() {
    let launch = command_line::parse(std::env::args_os().skip(1)).unwrap_or_else(|error| error.exit());
    if let Err(failure) = launch.run() {
        failure.exit();
    }
}
