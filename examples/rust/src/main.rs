//! Multiply the frequency base of every Rope in a graph by four.
//!
//!     cargo run -- IN.graph OUT.graph

use opwire_graph::{deserialize, serialize, Op};
use std::error::Error;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, input, output] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("give IN.graph OUT.graph".into());
    };
    let mut graph = deserialize(&fs::read(input)?).map_err(|e| format!("{input}: {e}"))?;
    for node in &mut graph.nodes {
        if let Op::Rope { base, .. } = &mut node.op {
            *base *= 4.0;
        }
    }
    Ok(fs::write(output, serialize(&graph)?)?)
}
