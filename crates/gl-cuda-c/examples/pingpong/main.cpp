// Runs a post-processing loop with CUDA's own calls and with gl-cuda, checks every frame, and
// compares their speed. It is the benchmark c/pingpong/1080p.
//
//   pingpong [--json FILE] [--check]    --check fails if a target of speed is missed

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <string>

#include "loops.hpp"

namespace {

constexpr const char* case_name = "c/pingpong/1080p";

struct Variant {
    const char* name;
    // 0 stands for CUDA's own calls.
    size_t depth;
    // How many times as fast as those it is to be.
    double target;
    Timing timing;
};

struct Arguments {
    std::string json_file;
    bool checks_targets = false;
};

Arguments parse(const std::vector<std::string>& words) {
    Arguments arguments;
    for (size_t index = 0; index < words.size(); ++index) {
        if (words[index] == "--check") {
            arguments.checks_targets = true;
        } else if (words[index] == "--json" && index + 1 < words.size()) {
            arguments.json_file = words[++index];
        } else {
            throw std::runtime_error("usage: pingpong [--json FILE] [--check]");
        }
    }
    return arguments;
}

Timing measure(const glcuda::Interop& interop, cudaStream_t stream, size_t depth) {
    Scene scene;
    Stopwatch stopwatch(scene);
    if (depth == 0) {
        run_with_runtime(scene, stopwatch, stream);
    } else {
        run_with_gl_cuda(scene, stopwatch, stream, interop, depth);
    }
    check_cuda(cudaStreamSynchronize(stream));
    return stopwatch.result();
}

void write_json(const std::string& path, const glcuda_report& report,
                const std::vector<Variant>& variants) {
    const std::string driver = std::string("GL ") + report.gl_version + ", CUDA " +
                               std::to_string(report.cuda_major) + "." +
                               std::to_string(report.cuda_minor);
    std::ofstream file(path);
    file << std::boolalpha << "{\n  \"gpu\": " << std::quoted(report.device_name)
         << ",\n  \"driver\": " << std::quoted(driver) << ",\n  \"results\": [";
    const char* separator = "\n";
    for (const auto& [name, depth, target, timing] : variants) {
        file << separator << "    {\"case\": " << std::quoted(case_name)
             << ", \"variant\": " << std::quoted(name) << ", \"median_us\": " << timing.median
             << ", \"p99_us\": " << timing.p99 << ", \"host_us\": " << timing.host
             << ", \"age_us\": " << timing.age << ", \"verified\": " << timing.verified << "}";
        separator = ",\n";
    }
    file << "\n  ]\n}\n";
    file.close();
    if (!file) {
        throw std::runtime_error(path + " cannot be written");
    }
}

// Returns whether all is well.
bool run(const Arguments& arguments) {
    const auto interop = glcuda::Interop::create();
    const glcuda_report report = interop.report();
    std::printf("%s\n\n", report.text);
    // The runtime then uses the same context as gl-cuda: the primary one of the GPU that draws.
    check_cuda(cudaSetDevice(report.device));
    cudaStream_t stream = nullptr;
    check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    std::vector<Variant> variants{{"raw", 0, 1, {}}, {"depth1", 1, 2, {}}, {"depth3", 3, 4.5, {}}};
    bool is_well = true;
    std::printf("%s   median us    p99 us   host us    age us  vs raw  target  verified\n",
                case_name);
    for (auto& [name, depth, target, timing] : variants) {
        timing = measure(interop, stream, depth);
        const double gain = variants.front().timing.median / timing.median;
        std::printf("%-16s %11.1f %9.1f %9.1f %9.0f %6.2fx %6.1fx  %s%s\n", name, timing.median,
                    timing.p99, timing.host, timing.age, gain, target,
                    timing.verified ? "yes" : "NO", gain < target ? ", target missed" : "");
        is_well &= timing.verified && (gain >= target || !arguments.checks_targets);
    }
    check_cuda(cudaStreamDestroy(stream));
    if (!arguments.json_file.empty()) {
        write_json(arguments.json_file, report, variants);
    }
    return is_well;
}

}  // namespace

int main(int count, char** words) {
    try {
        const Arguments arguments = parse({words + 1, words + count});
        if (!headless_gl_open()) {
            return EXIT_FAILURE;
        }
        const bool is_well = run(arguments);
        headless_gl_close();
        return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
    } catch (const std::exception& error) {
        static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
        return EXIT_FAILURE;
    }
}
