//! Simplifies a model, with `NAME=SIZE` arguments that pin its dims.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (input, output, dims) = match &arguments[..] {
        [input, output, dims @ ..] => (std::path::Path::new(input), output, dims),
        _ => {
            eprintln!("usage: simplify INPUT OUTPUT [NAME=SIZE...]");
            return ExitCode::from(2);
        }
    };
    let options = dims.iter().fold(onnxtrim::Options::new(), |options, dim| options.flag("--set-dim", [dim]));
    match onnxtrim::simplify_to_file(input, output, &options) {
        Ok(report) => {
            print!("{report}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
