#include <unistd.h>

#include <fusedstep/suite/cases/inputs.hpp>
#include <fusedstep/suite/models/presets.hpp>

namespace fusedstep::suite {

Option model_option(Member<std::string> member) {
  return {"model", as_model(member),
          detail::names_of(presets()) +
              ", COUNTxSIZE, a .safetensors or .json file, or a Hugging Face folder",
          InId::always};
}

std::shared_ptr<const Model> load_model_for(Case& definition, const std::string& name) {
  auto model =
      load_cached<Model>(name, [&] { return std::make_shared<const Model>(load_model(name)); });
  definition.inputs.push_back(name);
  definition.note = model->note;
  definition.digests.shapes = model->shapes_digest();
  // The digest reads every weight. That time is not spent on a model whose fp32 values exceed this
  // machine's memory, since its case will be refused.
  if (model->values() <= sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4)
    definition.digests.model = model->digest();
  return model;
}

}  // namespace fusedstep::suite
