//! A crate that owns its `Op`, in the manner of glia. It multiplies the frequency base of every
//! Rope in a graph by four. A new op is one more entry in ../graph.yaml.
//!
//!     cargo run -- IN.graph OUT.graph

mod graph;

use graph::Op;
use std::{env, error::Error, fs};

impl Op {
    /// The floats that one token's queries take, if this op is attention.
    fn query_width(&self) -> Option<usize> {
        match self {
            Self::Sdpa { num_heads, head_dim, .. } => Some(num_heads * head_dim),
            _ => None,
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, input, output] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("give IN.graph OUT.graph".into());
    };
    let mut graph = graph::deserialize(&fs::read(input)?).map_err(|e| format!("{input}: {e}"))?;
    for node in &mut graph.nodes {
        if let Op::Rope { base, .. } = &mut node.op {
            node.attrs.insert("trained_base".into(), base.to_string()); // is not stored
            *base *= 4.0;
        }
    }
    let widest = graph.nodes.iter().filter_map(|node| node.op.query_width()).max();
    println!("{} nodes, with queries of {} floats", graph.nodes.len(), widest.unwrap_or(0));
    Ok(fs::write(output, graph::serialize(&graph)?)?)
}
