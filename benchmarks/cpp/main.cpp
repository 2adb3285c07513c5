// Prints the median seconds that each codec takes on a graph. benchmarks/targets.py runs it.
#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/vector.hpp>
#include <chrono>
#include <fstream>
#include <functional>
#include <iostream>

#include "graph.pb.h"
#include "graph_views.hpp"
#include "opwire_graph.hpp"

namespace ir = opwire_graph;

// cereal fills the same structs, as bincode does in Rust. It tries a variant's alternatives in
// turn, so it is given only the ops that occur.
namespace opwire_graph {
template <class Archive> void fields(Archive& a, RmsNorm& op) { a(op.eps); }
template <class Archive> void fields(Archive& a, Reshape& op) { a(op.shape); }
template <class Archive> void fields(Archive& a, Rope& op) { a(op.head_dim, op.rope_dim, op.base); }
template <class Archive> void fields(Archive& a, Sdpa& op) {
    a(op.num_heads, op.kv_heads, op.head_dim, op.causal);
}
template <class Archive, class Plain> void fields(Archive&, Plain&) {
    static_assert(std::is_empty_v<Plain>);
}

template <class... Ops, class Archive> void one_of(Archive& a, Op& op) {
    static const std::size_t indices[] = {Op(Ops{}).index()...};
    std::uint16_t index = op.index();
    a(index);
    const std::size_t* next = indices;
    const bool is_known = ((index == *next++ &&
        (fields(a, Archive::is_loading::value ? op.emplace<Ops>() : std::get<Ops>(op)), true)) || ...);
    if (!is_known) std::abort();
}

template <class Archive> void serialize(Archive& a, Node& node) {
    one_of<Matmul, Reshape, RmsNorm, Rope, Add, KvCache, Sdpa, Silu, Mul, TokenEmbed>(a, node.op);
    a(node.id, node.inputs, node.outputs, node.backend_hint);
}
}  // namespace opwire_graph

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

static void convert(const ir::Node& node, proto::Node& message) {
    message.set_id(node.id);
    message.mutable_inputs()->Add(node.inputs.begin(), node.inputs.end());
    message.mutable_outputs()->Add(node.outputs.begin(), node.outputs.end());
    message.set_plain(node.op.index());
    if (auto op = std::get_if<ir::RmsNorm>(&node.op)) {
        message.set_rms_norm(op->eps);
    } else if (auto op = std::get_if<ir::Reshape>(&node.op)) {
        message.mutable_reshape()->mutable_shape()->Add(op->shape.begin(), op->shape.end());
    } else if (auto op = std::get_if<ir::Rope>(&node.op)) {
        message.mutable_rope()->set_head_dim(op->head_dim);
        message.mutable_rope()->set_rope_dim(op->rope_dim);
        message.mutable_rope()->set_base(op->base);
    } else if (auto op = std::get_if<ir::Sdpa>(&node.op)) {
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
    const graph_views::Graph views = graph_views::deserialize(data.data(), data.size());
    if (graph_views::serialize(views) != data) return 1;
    proto::Graph message;
    for (const ir::Node& node : graph.nodes) convert(node, *message.add_nodes());

    const auto to_cereal = [&] {
        std::string bytes;
        Memory memory(bytes);
        std::ostream stream(&memory);
        cereal::BinaryOutputArchive{stream}(graph.nodes);
        return bytes;
    };
    std::string in_cereal = to_cereal(), in_protobuf = message.SerializeAsString();
    const auto from_cereal = [&] {
        Memory memory(in_cereal);
        std::istream stream(&memory);
        std::vector<ir::Node> read;
        cereal::BinaryInputArchive{stream}(read);
        return read.size();
    };
    // Each returns something of its result, which is zero only on a failure.
    const std::pair<const char*, std::function<std::size_t()>> contenders[] = {
        {"Decode\topwire", [&] { return ir::deserialize(data.data(), data.size()).nodes.size(); }},
        {"Decode\tviews", [&] { return graph_views::deserialize(data.data(), data.size()).nodes.size(); }},
        {"Decode\tcereal", from_cereal},
        {"Decode\tprotobuf", [&] { return proto::Graph().ParseFromString(in_protobuf); }},
        {"Decode\tcopying", [&] { return ir::Graph(graph).nodes.size(); }},
        {"Encode\topwire", [&] { return ir::serialize(graph).at(0); }},
        {"Encode\tviews", [&] { return graph_views::serialize(views).at(0); }},
        {"Encode\tcereal", [&] { return to_cereal().at(0); }},
        {"Encode\tprotobuf", [&] { return message.SerializeAsString().at(0); }},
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
        std::cout << contenders[i].first << '\t' << times[i][times[i].size() / 2] << '\n';
    }
}
