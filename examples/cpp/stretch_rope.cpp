// Multiply the frequency base of every Rope in a graph by four.
//
//     g++ -std=c++17 -I ../../generated stretch_rope.cpp && ./a.out < IN.graph > OUT.graph
#include <iostream>
#include <iterator>

#include "opwire_graph.hpp"

namespace ir = opwire_graph;

int main() try {
    const std::vector<std::uint8_t> data(std::istreambuf_iterator<char>(std::cin), {});
    ir::Graph graph = ir::deserialize(data.data(), data.size());
    for (ir::Node& node : graph.nodes) {
        if (auto* rope = std::get_if<ir::Rope>(&node.op)) rope->base *= 4;
    }
    for (std::uint8_t byte : ir::serialize(graph)) std::cout.put(char(byte));
} catch (const ir::DecodeError& error) {
    std::cerr << error.what() << '\n';
    return 2;
}
