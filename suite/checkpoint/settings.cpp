#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>

namespace fusedstep::checkpoint {

Settings merge_settings(Settings library, const Settings& caller) {
  for (const auto& [name, text] : caller)
    library[library.contains(name) ? "run." + name : name] = text;
  require_storable(library);
  return library;
}

void require_storable(const Settings& texts) {
  if (texts.size() > 200)
    detail::refuse("there are ", texts.size(), " settings or notes; the most is 200");
  for (const auto& [name, text] : texts) {
    if (name.empty() || name.size() + text.size() > 60'000 ||
        (name + text).find('\0') != std::string::npos)
      detail::refuse("the setting or note '", name.substr(0, 80),
                     "' must have a name, no NUL, and under 60,000 bytes");
  }
}

void require_same_settings(const Settings& saved, const Settings& now) {
  // A setting that only one side has is named only if nothing else differs. It mostly follows from
  // one that both have, as the block size follows from the codec.
  std::string changed;
  std::string unmatched;
  const auto add = [](std::string& list, const std::string& name, const std::string& then,
                      const std::string& here) {
    list += detail::concat(list.empty() ? "" : "; ", name, " was ", then, ", and is now ", here);
  };
  for (const auto& [name, text] : saved) {
    if (!now.contains(name)) add(unmatched, name, text, "unset");
    if (now.contains(name) && now.at(name) != text) add(changed, name, text, now.at(name));
  }
  for (const auto& [name, text] : now) {
    if (!saved.contains(name)) add(unmatched, name, "unset", text);
  }
  if (!changed.empty() || !unmatched.empty())
    detail::refuse("it was saved with other settings: ", changed.empty() ? unmatched : changed);
}

}  // namespace fusedstep::checkpoint
