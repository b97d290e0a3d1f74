"""For each line of some seconds, prints the it/s of a square f32 matmul in a bare loop of one runtime."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy

runtime, size = sys.argv[1], int(sys.argv[2])
a, b = (numpy.random.default_rng(seed).standard_normal((size, size), numpy.float32) for seed in (1, 2))


def model():
    import onnx.parser

    kind = f"float[{size}, {size}]"
    graph = f"work ({kind} a, {kind} b) => ({kind} c) {{ c = MatMul(a, b) }}"
    text = f'<ir_version: 8, opset_import: ["" : 18]> {graph}'
    return onnx.parser.parse_model(text).SerializeToString()


def onnxruntime():
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model(), options)
    return lambda: session.run(None, {"a": a, "b": b})


def openvino():
    import openvino as ov

    core = ov.Core()
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = core.compile_model(core.read_model(model()), "CPU", settings).create_infer_request()
    request.set_input_tensor(0, ov.Tensor(a))
    request.set_input_tensor(1, ov.Tensor(b))
    return lambda: request.infer(share_outputs=True)


def iree():
    import iree.compiler
    import iree.runtime as rt

    with tempfile.NamedTemporaryFile() as file:
        file.write(model())
        file.flush()
        source = subprocess.check_output([sys.executable, "-m", "iree.compiler.tools.import_onnx", file.name])
    host = ["--iree-llvmcpu-target-cpu=host"]
    rt.flags.parse_flags("--task_topology_group_count=1")
    config = rt.Config("local-task")
    compiled = iree.compiler.compile_str(source, target_backends=["llvm-cpu"], extra_args=host)
    work = rt.load_vm_module(rt.VmModule.copy_buffer(config.vm_instance, compiled), config).work
    x, y = rt.asdevicearray(config.device, a), rt.asdevicearray(config.device, b)
    return lambda: work(x, y)


def mlx():
    import mlx.core as mx

    mx.set_default_device(mx.cpu)
    x, y = mx.array(a), mx.array(b)
    return lambda: mx.eval(x @ y)


call = globals()[runtime]()
for line in sys.stdin:
    call()
    times, end = [], time.perf_counter() + float(line)
    while (start := time.perf_counter()) < end or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    print(1 / statistics.median(times), flush=True)
