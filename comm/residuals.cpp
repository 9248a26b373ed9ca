#include <stdexcept>

#include <fusedstep/comm/residuals.hpp>
#include <fusedstep/kernels/core/serializer.hpp>

namespace fusedstep {
namespace {

constexpr std::string_view residuals_format = "fusedstep-residuals";

}  // namespace

void write_residuals(std::ostream& stream, const Residuals& residuals) {
  detail::BinaryWriter out(stream);
  out.begin_file(residuals_format);
  out.write(residuals.settings, residuals.calls, residuals.parts.size());
  for (const ResidualPart& part : residuals.parts)
    out.write(part.sender, part.tensor, part.offset, part.bytes);
  if (!out.end_file()) throw std::runtime_error("the residuals could not be written");
}

Residuals read_residuals(std::istream& stream) {
  detail::BinaryReader in(stream);
  in.begin_file(residuals_format, "a collective's saved residuals");
  Residuals residuals;
  std::size_t parts = 0;
  in.read(residuals.settings, residuals.calls, parts);
  while (residuals.parts.size() < parts) {
    ResidualPart& part = residuals.parts.emplace_back();
    in.read(part.sender, part.tensor, part.offset, part.bytes);
  }
  in.end_file();
  return residuals;
}

}  // namespace fusedstep
