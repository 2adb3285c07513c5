//! `write` prints a model's bytes. `read` takes any model's, and prints it with `Debug`.
use bincode::Options;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{stdin, stdout};

#[derive(Debug, Serialize, Deserialize)]
struct Model {
    name: String,
    id: u128,
    nodes: Vec<Node>,
    metadata: BTreeMap<String, String>,
    weights: BTreeMap<u32, Tensor>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Node {
    op: Op,
    inputs: Vec<usize>,
    label: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tensor {
    dtype: DType,
    shape: Vec<i64>,
    data: Vec<u8>,
    quantization: Option<(f32, i8)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum DType {
    F32,
    F16,
    I8,
}

#[derive(Debug, Serialize, Deserialize)]
enum Op {
    Relu,
    Scale(f64),
    Conv { stride: [u16; 2], padding: Option<(u16, u16)>, has_bias: bool },
    Constant(Tensor),
    If { then: Vec<Node>, otherwise: Option<Box<Node>> },
}

fn model() -> Model {
    let node = |op| Node { op, inputs: vec![0, 7], label: None };
    let tensor =
        Tensor { dtype: DType::I8, shape: vec![-1, 2], data: vec![1, 255], quantization: Some((0.5, -3)) };
    let nodes = vec![
        Node { label: Some("größe".into()), ..node(Op::Scale(0.1)) },
        node(Op::Conv { stride: [1, 2], padding: Some((3, 4)), has_bias: true }),
        node(Op::If {
            then: vec![node(Op::Relu)],
            otherwise: Some(Box::new(node(Op::Constant(tensor.clone())))),
        }),
    ];
    let metadata = [("author".into(), "me".into()), ("licence".into(), "".into())].into();
    Model { name: "tiny".into(), id: 1 << 100, nodes, metadata, weights: [(9, tensor)].into() }
}

fn main() {
    if std::env::args().any(|argument| argument == "write") {
        bincode::serialize_into(stdout(), &model()).unwrap();
    } else {
        let data = std::io::Read::bytes(stdin()).collect::<Result<Vec<_>, _>>().unwrap();
        let exactly = bincode::options().with_fixint_encoding().reject_trailing_bytes();
        println!("{:?}", exactly.deserialize::<Model>(&data).unwrap());
    }
}
