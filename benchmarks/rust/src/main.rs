//! Prints the median seconds that each codec takes on a graph. benchmarks/targets.py runs it.
use opwire_graph as ir;
use prost::Message;
use std::hint::black_box;
use std::time::Instant;

mod proto;

fn main() {
    let [_, file, rounds] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("give a file, and the number of rounds");
    };
    let data = std::fs::read(file).unwrap();
    let graph = ir::deserialize(&data).unwrap();
    let message = proto::Graph::from(&graph);
    let (in_bincode, in_prost) = (bincode::serialize(&graph).unwrap(), message.encode_to_vec());
    let from_bincode = || bincode::deserialize::<ir::Graph>(&in_bincode).unwrap();
    let from_prost = || proto::Graph::decode(&in_prost[..]).unwrap();
    let views = graph_views::deserialize(&data).unwrap();
    let borrowed = || bincode::deserialize::<graph_views::Graph>(&in_bincode).unwrap();
    assert!(from_bincode() == graph && from_prost() == message && borrowed() == views);
    assert!(graph_views::serialize(&views).unwrap() == data);

    let contenders: [(&str, &dyn Fn()); 11] = [
        ("Decode\topwire", &|| drop(black_box(ir::deserialize(&data).unwrap()))),
        ("Decode\tviews", &|| drop(black_box(graph_views::deserialize(&data).unwrap()))),
        ("Decode\tbincode", &|| drop(black_box(from_bincode()))),
        ("Decode\tbincode, borrowed", &|| drop(black_box(borrowed()))),
        ("Decode\tprost", &|| drop(black_box(from_prost()))),
        ("Decode\tcopying", &|| drop(black_box(graph.clone()))),
        ("Decode\tcopying views", &|| drop(black_box(views.clone()))),
        ("Encode\topwire", &|| drop(black_box(ir::serialize(&graph).unwrap()))),
        ("Encode\tviews", &|| drop(black_box(graph_views::serialize(&views).unwrap()))),
        ("Encode\tbincode", &|| drop(black_box(bincode::serialize(&graph).unwrap()))),
        ("Encode\tprost", &|| drop(black_box(message.encode_to_vec()))),
    ];
    let mut times = contenders.map(|_| Vec::new());
    for _ in 0..rounds.parse().unwrap() {
        for ((_, work), times) in contenders.iter().zip(&mut times) {
            work();
            let start = Instant::now();
            work();
            times.push(start.elapsed());
        }
    }
    for ((name, _), mut times) in contenders.iter().zip(times) {
        times.sort();
        println!("{name}\t{}", times[times.len() / 2].as_secs_f64());
    }
}
