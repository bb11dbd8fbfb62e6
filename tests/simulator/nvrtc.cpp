// The functions of libnvrtc that manymat calls. The compiling is done by compile.py, which is installed beside the
// library.
#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "simulator.h"

namespace {

namespace fs = std::filesystem;

enum Status { SUCCESS = 0, COMPILATION = 6 };

struct Program {
    std::string source, log, binary;
};

std::string contents(const fs::path& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace

extern "C" {

Status nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, SUCCESS; }
const char* nvrtcGetErrorString(Status status) {
    return status == SUCCESS ? "NVRTC_SUCCESS" : "NVRTC_ERROR_COMPILATION";
}
Status nvrtcGetNumSupportedArchs(int* count) { return *count = 1, SUCCESS; }
Status nvrtcGetSupportedArchs(int* archs) { return *archs = simulator::arch(), SUCCESS; }

Status nvrtcCreateProgram(Program** program, const char* source) { return *program = new Program{source}, SUCCESS; }
Status nvrtcDestroyProgram(Program** program) { return delete *program, SUCCESS; }

Status nvrtcCompileProgram(Program* program, int option_count, const char** options) {
    Dl_info library;
    dladdr((void*)contents, &library);
    std::string name = fs::temp_directory_path() / "simulated-nvrtc-XXXXXX";
    if (!mkdtemp(name.data())) simulator::fail("cannot make %s", name.c_str());
    const fs::path folder = name;
    std::ofstream(folder / "source") << program->source;
    std::ostringstream command;
    command << "python3 -S " << fs::path(library.dli_fname).replace_filename("compile.py");
    command << ' ' << folder / "source" << ' ' << folder / "binary" << " 2>" << folder / "log";
    for (const char* option : std::span(options, option_count)) command << ' ' << option;
    const int status = system(command.str().c_str());
    program->log = contents(folder / "log");
    program->binary = contents(folder / "binary");
    fs::remove_all(folder);
    return status == 0 ? SUCCESS : COMPILATION;
}

Status nvrtcGetProgramLogSize(Program* program, size_t* bytes) { return *bytes = program->log.size() + 1, SUCCESS; }
Status nvrtcGetProgramLog(Program* program, char* log) { return strcpy(log, program->log.c_str()), SUCCESS; }
Status nvrtcGetCUBINSize(Program* program, size_t* bytes) { return *bytes = program->binary.size(), SUCCESS; }
Status nvrtcGetCUBIN(Program* program, char* to) { return program->binary.copy(to, std::string::npos), SUCCESS; }

}  // extern "C"
