// A gRPC C++ server with generated code that calls ONNX Runtime, in each of gRPC's three styles.
//
//     server sync|callback|async ADDRESS THREADS LIBONNXRUNTIME MODEL.onnx...
#define ORT_API_MANUAL_INIT

#include <dlfcn.h>
#include <err.h>
#include <grpcpp/grpcpp.h>
#include <onnxruntime_cxx_api.h>

#include <filesystem>
#include <map>

#include "baseline.grpc.pb.h"

namespace
{

using baseline::Tensor;
using grpc::Status;

class Models
{
  public:
    Models(int threads, char **paths)
    {
        Ort::SessionOptions options;
        options.SetIntraOpNumThreads(threads);
        for (; *paths; paths++)
            sessions.try_emplace(std::filesystem::path(*paths).stem(), env, *paths, options);
    }

    // The input is read where protobuf left it. The output is copied once, into the reply.
    Status run(const Tensor &request, Tensor *reply)
    try {
        const char *input_name = "x", *output_name = "y";
        const auto input = Ort::Value::CreateTensor(
            memory, const_cast<char *>(request.data().data()), request.data().size(),
            request.shape().data(), request.shape_size(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
        Ort::Value output{nullptr};
        sessions.at(request.model())
            .Run(defaults, &input_name, &input, 1, &output_name, &output, 1);
        const auto shape = output.GetTensorTypeAndShapeInfo().GetShape();
        reply->mutable_shape()->Assign(shape.begin(), shape.end());
        reply->mutable_data()->assign(output.GetTensorData<char>(), output.GetTensorSizeInBytes());
        return Status::OK;
    } catch (const std::exception &error) {
        return {grpc::INVALID_ARGUMENT, error.what()};
    }

  private:
    Ort::Env env{ORT_LOGGING_LEVEL_ERROR};
    Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    Ort::RunOptions defaults;
    std::map<std::string, Ort::Session> sessions;
};

Models *models;

struct SyncUnary : baseline::Unary::Service {
    Status Run(grpc::ServerContext *, const Tensor *request, Tensor *reply) override
    {
        return models->run(*request, reply);
    }
};

struct SyncStreaming : baseline::Streaming::Service {
    Status Run(grpc::ServerContext *, grpc::ServerReaderWriter<Tensor, Tensor> *stream) override
    {
        for (Tensor request, reply; stream->Read(&request); stream->Write(reply))
            if (Status status = models->run(request, &reply); !status.ok())
                return status;
        return Status::OK;
    }
};

struct CallbackUnary : baseline::Unary::CallbackService {
    grpc::ServerUnaryReactor *Run(grpc::CallbackServerContext *context, const Tensor *request,
                                  Tensor *reply) override
    {
        grpc::ServerUnaryReactor *reactor = context->DefaultReactor();
        reactor->Finish(models->run(*request, reply));
        return reactor;
    }
};

struct AsyncCall {
    grpc::ServerContext context;
    grpc::ServerAsyncResponseWriter<Tensor> writer{&context};
    Tensor request, reply;
    bool answered = false;
};

// One thread polls and computes, which is the quickest way to answer a small request.
void poll(baseline::Unary::AsyncService &service, grpc::ServerCompletionQueue *queue)
{
    const auto expect = [&] {
        auto *call = new AsyncCall;
        service.RequestRun(&call->context, &call->request, &call->writer, queue, queue, call);
    };
    for (int i = 0; i < 64; i++)
        expect();
    void *tag;
    for (bool ok; queue->Next(&tag, &ok);) {
        auto *call = static_cast<AsyncCall *>(tag);
        if (ok && !call->answered) {
            call->answered = true;
            const Status status = models->run(call->request, &call->reply);
            call->writer.Finish(call->reply, status, call);
        } else {
            delete call;
            expect();
        }
    }
}

// The library is the one in the Python package, so that both baselines run the same kernels.
void load_runtime(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        errx(1, "%s", dlerror());
    const auto base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
    Ort::InitApi(base()->GetApi(ORT_API_VERSION));
}

} // namespace

int main(int argc, char **argv)
{
    if (argc < 6)
        errx(2, "usage: server sync|callback|async ADDRESS THREADS LIBONNXRUNTIME MODEL.onnx...");
    const std::string style = argv[1];
    load_runtime(argv[4]);
    models = new Models(std::stoi(argv[3]), argv + 5);

    grpc::ServerBuilder builder;
    builder.AddListeningPort(argv[2], grpc::InsecureServerCredentials());
    builder.SetMaxReceiveMessageSize(-1);
    SyncUnary sync;
    SyncStreaming streaming;
    CallbackUnary callback;
    baseline::Unary::AsyncService async;
    std::unique_ptr<grpc::ServerCompletionQueue> queue;
    if (style == "async")
        queue = builder.RegisterService(&async).AddCompletionQueue();
    else if (style == "callback")
        builder.RegisterService(&callback);
    else
        builder.RegisterService(&sync).RegisterService(&streaming);

    const auto server = builder.BuildAndStart();
    if (!server)
        errx(1, "cannot listen on %s", argv[2]);
    if (queue)
        poll(async, queue.get());
    server->Wait();
}
