// Prints the median seconds that each codec takes on a graph. benchmarks/targets.py runs it.
#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <chrono>
#include <fstream>
#include <functional>
#include <iostream>

#include "graph.pb.h"
#include "opwire_graph.hpp"

namespace ir = opwire_graph;

namespace opwire_graph {
template <class Archive> void serialize(Archive& a, Reshape& op) { a(op.shape); }
template <class Archive> void serialize(Archive& a, Rope& op) { a(op.head_dim, op.rope_dim, op.base); }
template <class Archive> void serialize(Archive& a, Sdpa& op) {
    a(op.num_heads, op.kv_heads, op.head_dim, op.causal);
}
}  // namespace opwire_graph

// cereal tries a variant's alternatives in turn, so it gets only those of graph.proto.
struct Node {
    std::uint32_t id;
    std::variant<std::uint16_t, float, ir::Reshape, ir::Rope, ir::Sdpa> op;
    std::vector<std::string> inputs, outputs;
    std::uint8_t hint;

    template <class Archive> void serialize(Archive& a) { a(id, op, inputs, outputs, hint); }
};

// Streams straight on a string, which spares cereal the copies of a stringstream.
struct Memory : std::streambuf {
    std::string* bytes;
    std::size_t at = 0;

    explicit Memory(std::string& string) : bytes(&string) {}

    std::streamsize xsputn(const char* from, std::streamsize size) override {
        bytes->append(from, size);
        return size;
    }

    std::streamsize xsgetn(char* to, std::streamsize size) override {
        size = bytes->copy(to, size, at);
        at += size;
        return size;
    }
};

static void convert(const ir::Node& node, Node& theirs, proto::Node& message) {
    theirs = {node.id, std::uint16_t(node.op.index()), node.inputs, node.outputs, 0};
    message.set_id(node.id);
    message.mutable_inputs()->Add(node.inputs.begin(), node.inputs.end());
    message.mutable_outputs()->Add(node.outputs.begin(), node.outputs.end());
    message.set_plain(node.op.index());
    if (auto op = std::get_if<ir::RmsNorm>(&node.op)) {
        theirs.op = op->eps;
        message.set_rms_norm(op->eps);
    } else if (auto op = std::get_if<ir::Reshape>(&node.op)) {
        theirs.op = *op;
        message.mutable_reshape()->mutable_shape()->Add(op->shape.begin(), op->shape.end());
    } else if (auto op = std::get_if<ir::Rope>(&node.op)) {
        theirs.op = *op;
        message.mutable_rope()->set_head_dim(op->head_dim);
        message.mutable_rope()->set_rope_dim(op->rope_dim);
        message.mutable_rope()->set_base(op->base);
    } else if (auto op = std::get_if<ir::Sdpa>(&node.op)) {
        theirs.op = *op;
        message.mutable_sdpa()->set_num_heads(op->num_heads);
        message.mutable_sdpa()->set_kv_heads(op->kv_heads);
        message.mutable_sdpa()->set_head_dim(op->head_dim);
        message.mutable_sdpa()->set_causal(op->causal);
    }
}

int main(int, char** arguments) {
    std::ifstream file(arguments[1], std::ios::binary);
    const std::vector<std::uint8_t> data(std::istreambuf_iterator<char>(file), {});
    const ir::Graph graph = ir::deserialize(data.data(), data.size());
    std::vector<Node> nodes;
    proto::Graph message;
    for (const ir::Node& node : graph.nodes) convert(node, nodes.emplace_back(), *message.add_nodes());

    const auto to_cereal = [&] {
        std::string bytes;
        Memory memory(bytes);
        std::ostream stream(&memory);
        cereal::BinaryOutputArchive{stream}(nodes);
        return bytes;
    };
    std::string in_cereal = to_cereal(), in_protobuf = message.SerializeAsString();
    const auto from_cereal = [&] {
        Memory memory(in_cereal);
        std::istream stream(&memory);
        std::vector<Node> read;
        cereal::BinaryInputArchive{stream}(read);
        return read.size();
    };
    // Each returns something of its result, which is zero only on a failure.
    const std::pair<const char*, std::function<std::size_t()>> contenders[] = {
        {"Decode opwire", [&] { return ir::deserialize(data.data(), data.size()).nodes.size(); }},
        {"Decode cereal", from_cereal},
        {"Decode protobuf", [&] { return proto::Graph().ParseFromString(in_protobuf); }},
        {"Decode copying", [&] { return ir::Graph(graph).nodes.size(); }},
        {"Encode opwire", [&] { return ir::serialize(graph).at(0); }},
        {"Encode cereal", [&] { return to_cereal().at(0); }},
        {"Encode protobuf", [&] { return message.SerializeAsString().at(0); }},
    };
    std::vector<double> times[std::size(contenders)];
    for (int round = std::stoi(arguments[2]); round--;) {
        for (std::size_t i = 0; i < std::size(contenders); i++) {
            if (!contenders[i].second()) return 1;
            const auto start = std::chrono::steady_clock::now();
            contenders[i].second();
            times[i].push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        }
    }
    for (std::size_t i = 0; i < std::size(contenders); i++) {
        std::sort(times[i].begin(), times[i].end());
        std::cout << contenders[i].first << ' ' << times[i][times[i].size() / 2] << '\n';
    }
}
