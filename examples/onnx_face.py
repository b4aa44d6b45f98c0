"""A face network in ONNX Runtime, before and after. From the checkout: python -m examples.onnx_face"""

import timeit

import onnxruntime

import riffle.onnx
from bench.networks import models, on_onnxruntime

model, x = on_onnxruntime.export(models.face, batch=1)  # ONNX's bytes, and an input
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
stock = onnxruntime.InferenceSession(model, options)
faster = riffle.onnx.session(model, options)  # the one line that changes

feed = {stock.get_inputs()[0].name: x}
assert (faster.run(None, feed)[0] == stock.run(None, feed)[0]).all()
before = min(timeit.repeat(lambda: stock.run(None, feed), number=1, repeat=50))
after = min(timeit.repeat(lambda: faster.run(None, feed), number=1, repeat=50))
print(f"Equal results in {1e3 * before:.1f} ms and {1e3 * after:.1f} ms: {before / after:.1f} times as fast")
