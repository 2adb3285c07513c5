//! The messages of ../../cpp/graph.proto, for prost.
use opwire_graph as ir;
use prost::{Message, Oneof};

#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<Node>,
}

#[derive(Clone, PartialEq, Message)]
struct Node {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(string, repeated, tag = "2")]
    inputs: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    outputs: Vec<String>,
    #[prost(uint32, tag = "4")]
    hint: u32,
    #[prost(oneof = "Op", tags = "5, 6, 7, 8, 9")]
    op: Option<Op>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Op {
    #[prost(uint32, tag = "5")]
    Plain(u32),
    #[prost(float, tag = "6")]
    RmsNorm(f32),
    #[prost(message, tag = "7")]
    Reshape(Reshape),
    #[prost(message, tag = "8")]
    Rope(Rope),
    #[prost(message, tag = "9")]
    Sdpa(Sdpa),
}

#[derive(Clone, PartialEq, Message)]
struct Reshape {
    #[prost(sint64, repeated, tag = "1")]
    shape: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
struct Rope {
    #[prost(uint32, tag = "1")]
    head_dim: u32,
    #[prost(uint32, tag = "2")]
    rope_dim: u32,
    #[prost(float, tag = "3")]
    base: f32,
}

#[derive(Clone, PartialEq, Message)]
struct Sdpa {
    #[prost(uint32, tag = "1")]
    num_heads: u32,
    #[prost(uint32, tag = "2")]
    kv_heads: u32,
    #[prost(uint32, tag = "3")]
    head_dim: u32,
    #[prost(bool, tag = "4")]
    causal: bool,
}

impl From<&ir::Graph> for Graph {
    fn from(graph: &ir::Graph) -> Self {
        let nodes = graph.nodes.iter().cloned().map(|node| Node {
            id: node.id,
            inputs: node.inputs,
            outputs: node.outputs,
            hint: node.backend_hint.map_or(0, |hint| hint as u32),
            op: Some(match node.op {
                ir::Op::RmsNorm { eps } => Op::RmsNorm(eps),
                ir::Op::Reshape { shape } => Op::Reshape(Reshape { shape }),
                ir::Op::Rope { head_dim, rope_dim, base } => Op::Rope(Rope { head_dim, rope_dim, base }),
                ir::Op::Sdpa { num_heads, kv_heads, head_dim, causal } => {
                    Op::Sdpa(Sdpa { num_heads, kv_heads, head_dim, causal })
                }
                _ => Op::Plain(1), // any number of one byte costs the same
            }),
        });
        Self { nodes: nodes.collect() }
    }
}
