// Contexts, streams, events and graphs. Work runs immediately, unless its stream is being captured.
//
// The simulator aborts at any call that would invalidate a capture, and at any use of a destroyed stream.
#include <chrono>
#include <map>
#include <memory>
#include <utility>

#include "simulator.h"

namespace simulator {
namespace {

enum CaptureMode { GLOBAL, THREAD_LOCAL, RELAXED };
constexpr u64 LAST_DEFAULT_STREAM = 2;

// Its destructor runs when the last graph releases it.
using UserObject = std::shared_ptr<void>;

struct Graph {
    std::vector<std::function<void()>> commands;
    std::vector<UserObject> objects;
};

struct Stream {
    void* context;
    Graph* capture = nullptr;
};

struct Event {
    std::chrono::steady_clock::time_point time;
    bool is_captured = false;
};

char primary;
thread_local std::vector<void*> contexts;
thread_local CaptureMode mode = GLOBAL;
thread_local int captures;
// Handles are never reused, so that a destroyed stream is always recognised.
u64 last_stream = LAST_DEFAULT_STREAM;
std::map<u64, Stream> streams = {{0, {&primary}}, {1, {&primary}}, {2, {&primary}}};

Stream& stream_of(u64 handle) {
    const auto found = streams.find(handle);
    if (found == streams.end()) fail("stream %llu has been destroyed", handle);
    return found->second;
}

Graph* capture_of(u64 handle) {
    const std::lock_guard lock(device);
    return stream_of(handle).capture;
}

}  // namespace

void check_beside_capture(const char* call) {
    if (captures > 0 && mode != RELAXED) fail("%s invalidates this thread's capture", call);
}

Status enqueue(u64 stream, std::function<void()> command) {
    const std::lock_guard lock(device);
    Graph* const capture = stream_of(stream).capture;
    capture ? capture->commands.push_back(command) : command();
    return SUCCESS;
}

extern "C" {

Status cuDevicePrimaryCtxRetain(void** handle) { return give(handle, &primary); }
Status cuDevicePrimaryCtxRelease_v2() { return SUCCESS; }
Status cuCtxGetCurrent(void** handle) { return give(handle, contexts.empty() ? nullptr : contexts.back()); }
Status cuCtxSetCurrent(void* handle) { return contexts = {handle}, SUCCESS; }
Status cuCtxPushCurrent_v2(void* handle) { return contexts.push_back(handle), SUCCESS; }
Status cuCtxPopCurrent_v2(void** handle) { return give(handle, contexts.back()), contexts.pop_back(), SUCCESS; }
Status cuCtxCreate_v4(char** handle) { return cuCtxPushCurrent_v2(*handle = new char); }
Status cuCtxDestroy_v2(char* handle) { return std::erase(contexts, handle), delete handle, SUCCESS; }
Status cuCtxGetDevice(int* ordinal) { return give(ordinal, 0); }
Status cuCtxSynchronize() {
    if (captures > 0) fail("cuCtxSynchronize invalidates this thread's capture");
    return SUCCESS;
}

Status cuStreamCreate(u64* stream) {
    if (contexts.empty()) fail("no context is current");
    const std::lock_guard lock(device);
    streams[++last_stream] = {contexts.back()};
    return give(stream, last_stream);
}
Status cuStreamDestroy_v2(u64 stream) {
    const std::lock_guard lock(device);
    if (stream <= LAST_DEFAULT_STREAM || !streams.erase(stream)) fail("stream %llu cannot be destroyed", stream);
    return SUCCESS;
}
Status cuStreamGetCtx(u64 stream, void** context) {
    const std::lock_guard lock(device);
    return give(context, stream_of(stream).context);
}
Status cuStreamSynchronize(u64 stream) {
    if (capture_of(stream)) fail("a stream was synchronised during its capture");
    return check_beside_capture(__func__), SUCCESS;
}
Status cuStreamWaitEvent(u64 stream, Event* event) {
    if (bool(capture_of(stream)) != event->is_captured) fail("a wait crosses the boundary of a capture");
    return SUCCESS;
}

Status cuEventCreate(Event** event) { return give(event, new Event); }
Status cuEventDestroy_v2(Event* event) { return delete event, SUCCESS; }
Status cuEventRecord(Event* event, u64 stream) {
    return give(event, Event{std::chrono::steady_clock::now(), capture_of(stream) != nullptr});
}
Status cuEventQuery(Event* event) {
    if (event->is_captured) fail("a captured event was queried");
    return check_beside_capture(__func__), SUCCESS;
}
Status cuEventSynchronize(Event* event) { return cuEventQuery(event); }
Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return give(milliseconds, std::chrono::duration<float, std::milli>(end->time - start->time).count());
}

Status cuThreadExchangeStreamCaptureMode(CaptureMode* other) { return std::swap(mode, *other), SUCCESS; }
Status cuStreamIsCapturing(u64 stream, int* status) { return give(status, capture_of(stream) != nullptr); }
Status cuStreamGetCaptureInfo_v2(u64 stream, int* status, u64*, Graph** graph) {
    return give(graph, capture_of(stream)), cuStreamIsCapturing(stream, status);
}
Status cuStreamBeginCapture_v2(u64 stream) {
    const std::lock_guard lock(device);
    return ++captures, give(&stream_of(stream).capture, new Graph);
}
Status cuStreamEndCapture(u64 stream, Graph** graph) {
    const std::lock_guard lock(device);
    return --captures, give(graph, std::exchange(stream_of(stream).capture, nullptr));
}

// Only two kinds of reference are simulated: the caller's initial one, and one for each graph.
Status cuUserObjectCreate(UserObject** object, void* pointer, void (*destroy)(void*)) {
    return give(object, new UserObject(pointer, destroy));
}
Status cuUserObjectRelease(UserObject* object) { return delete object, SUCCESS; }
Status cuGraphRetainUserObject(Graph* graph, UserObject* object) { return graph->objects.push_back(*object), SUCCESS; }

Status cuGraphInstantiateWithFlags(Graph** runnable, Graph* graph) { return give(runnable, new Graph(*graph)); }
Status cuGraphDestroy(Graph* graph) { return delete graph, SUCCESS; }
Status cuGraphExecDestroy(Graph* runnable) { return delete runnable, SUCCESS; }
Status cuGraphLaunch(Graph* runnable, u64 stream) {
    for (const auto& command : runnable->commands) enqueue(stream, command);
    return SUCCESS;
}

}  // extern "C"

}  // namespace simulator
