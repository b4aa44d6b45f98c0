// Keeps a saved model from running where its blocked weights would give wrong results.
#pragma once

#include <string>

#include "engine.h"

namespace riffle::ort {

// `model` is a tiny ONNX model from python/riffle/onnx/_probe.py. It has no input, and its output "agrees"
// says whether the engine's blocked operators lay out their tensors as they did for the saved model.
Status check_probe(const Engine& engine, const std::string& model);

}  // namespace riffle::ort
