#include <fusedstep/comm/residuals.hpp>
#include <fusedstep/kernels/core/fields.hpp>

namespace fusedstep {
namespace {

constexpr std::string_view format = "fusedstep-residuals";

}  // namespace

void write_residuals(std::ostream& stream, const Residuals& residuals) {
  detail::FieldWriter out(stream, format);
  out.list(residuals.settings);
  out.number(residuals.calls);
  out.number(residuals.parts.size());
  for (const ResidualPart& part : residuals.parts) {
    out.number(part.sender);
    out.number(part.tensor);
    out.number(part.offset);
    out.list(part.bytes);
  }
  if (!out.finish()) throw std::runtime_error("the residuals could not be written");
}

Residuals read_residuals(std::istream& stream) {
  detail::FieldReader in(stream, format, "a collective's saved residuals");
  Residuals residuals{in.list<std::string>(), in.number()};
  for (std::uint64_t left = in.number(); left > 0; --left) {
    residuals.parts.push_back(
        {static_cast<int>(in.number()), static_cast<std::int64_t>(in.number()),
         static_cast<std::int64_t>(in.number()), in.list<std::vector<std::byte>>()});
  }
  in.finish();
  return residuals;
}

}  // namespace fusedstep
