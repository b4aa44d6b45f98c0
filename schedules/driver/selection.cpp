#include "schedules/driver/selection.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include "schedules/halide/compile.h"

namespace riffle::schedules {
namespace {

using namespace detail;

bool has_type(const Selection& selection, const Variant& variant) {
  const auto& types = selection.types;
  if (types.empty()) return true;
  if (variant.algorithm == Algorithm::convert) return types.contains("convert");
  if (variant.number != bits) {
    // f32 also adds up the partial sums of the 16-bit numbers.
    const bool helps = variant.algorithm == Algorithm::sum && variant.number == f32 &&
                       (types.contains("f16") || types.contains("bf16"));
    return helps || types.contains(kNumberNames[static_cast<int>(variant.number)]);
  }
  return (variant.family == Family::rows && variant.step == 1) || variant.family == Family::block ||
         types.contains(std::to_string(8 * variant.width));
}

void check_names(const char* what, const std::set<std::string>& names, const std::set<std::string>& known) {
  for (const std::string& name : names) {
    if (!known.contains(name)) throw std::runtime_error(std::string("no ") + what + " is named " + name);
  }
}

}  // namespace

std::vector<Selected> select(const Catalog& catalog, const Selection& selection) {
  std::vector<Selected> kernels;
  std::set<std::string> names;
  const auto wanted = [&](const Declaration& d) {
    return selection.targets.contains(name_of(d.variant.target)) && has_type(selection, d.variant);
  };
  for (const Declaration& d : catalog.shipped) {
    if (!names.insert(d.name).second) throw std::runtime_error(d.name + " is declared twice");
    const bool listed = !selection.kernels || d.fallback || selection.kernels->contains(d.name);
    if (wanted(d) && listed) kernels.push_back({d, true});
  }
  for (const Declaration& d : catalog.candidates) {
    const bool searched = selection.search && d.name.find(*selection.search) != std::string::npos;
    const bool listed = selection.kernels && selection.kernels->contains(d.name);
    if ((searched || listed) && names.insert(d.name).second && wanted(d)) kernels.push_back({d, false});
  }
  check_names("target", selection.targets, {std::begin(kTargetNames), std::end(kTargetNames)});
  check_names("type", selection.types, {"8", "16", "32", "64", "f16", "bf16", "f32", "f64", "convert"});
  if (selection.kernels) check_names("kernel", *selection.kernels, names);
  std::ranges::stable_sort(kernels, {}, [](const Selected& kernel) {
    const Variant& v = kernel.declaration.variant;
    return std::tuple(is_gpu(v.target), v.algorithm, v.number, v.width);
  });
  return kernels;
}

std::string table_source(const std::vector<Selected>& kernels) {
  std::ostringstream out;
  out << "// Written by riffle-generate from the declarations in schedules/.\n#include "
         "\"kernels/registry.h\"\n\n";
  for (const auto& [d, shipped] : kernels) {
    if (d.is_generated()) out << "extern \"C\" int " << symbol_of(d) << "_argv(void**);\n";
  }
  out << "\nnamespace riffle::detail {\n\nstatic constexpr Variant kVariants[] = {\n"
      << std::showpoint << std::boolalpha;
  for (const Selected& kernel : kernels) {
    const Variant& v = kernel.declaration.variant;
    out << "    {\"" << kernel.declaration.name << "\", Target{" << static_cast<int>(v.target)
        << "}, Algorithm{" << static_cast<int>(v.algorithm) << "}, Family{" << static_cast<int>(v.family)
        << "}, Number{" << static_cast<int>(v.number) << "}, Slope{" << static_cast<int>(v.slope) << "}, "
        << v.width << ", {" << v.cell[kX] << ", " << v.cell[kY] << "}, " << v.cells << ", {" << v.depth[kX]
        << ", " << v.depth[kY] << ", " << v.depth[kZ] << "}, {" << v.block[kX] << ", " << v.block[kY] << "}, "
        << v.threads << ", " << v.shared_bytes << ", " << v.down << ", " << v.skips_sums << ", " << v.cost
        << "F, " << (kernel.declaration.is_generated() ? symbol_of(kernel.declaration) + "_argv" : "nullptr")
        << ", " << v.step << ", " << v.converted_width << ", " << v.streams_cells << ", Formulas{"
        << static_cast<int>(v.formulas) << "}, OtherWays{" << static_cast<int>(v.other_ways) << "}, " << v.gap
        << ", Gathered{" << static_cast<int>(v.gathered) << "}, Realigned{" << static_cast<int>(v.realigned)
        << "}, " << v.moves_words << ", " << v.repeats << ", " << v.word_bytes << ", " << v.registers << ", "
        << v.whole_pixels << ", " << v.wide_slopes << "},\n";
  }
  out << "    {}};\n\nVariantRange all_variants() { return {kVariants, kVariants + " << kernels.size()
      << "}; }\n\n}  // namespace riffle::detail\n";
  return out.str();
}

}  // namespace riffle::schedules
