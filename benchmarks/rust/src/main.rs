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
    assert!(from_bincode() == graph && from_prost() == message);

    let contenders: [(&str, &dyn Fn()); 7] = [
        ("Decode opwire", &|| drop(black_box(ir::deserialize(&data).unwrap()))),
        ("Decode bincode", &|| drop(black_box(from_bincode()))),
        ("Decode prost", &|| drop(black_box(from_prost()))),
        ("Decode cloning", &|| drop(black_box(graph.clone()))),
        ("Encode opwire", &|| drop(black_box(ir::serialize(&graph).unwrap()))),
        ("Encode bincode", &|| drop(black_box(bincode::serialize(&graph).unwrap()))),
        ("Encode prost", &|| drop(black_box(message.encode_to_vec()))),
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
        println!("{name} {}", times[times.len() / 2].as_secs_f64());
    }
}
