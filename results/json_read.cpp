#include <algorithm>
#include <charconv>
#include <set>
#include <utility>
#include <vector>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/value_stack.hpp>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/json.hpp>

namespace fusedstep::results {
namespace {

/// A handler for `json::basic_parser` that builds a `json::value`. Boost's own handler silently
/// keeps the last of two equal keys, and rounds numbers differently from one version to the next.
/// This one refuses a repeated key, and converts numbers with `std::from_chars`.
class Builder {
 public:
  using Error = boost::system::error_code;
  using Text = json::string_view;

  static constexpr std::size_t max_object_size = json::object::max_size();
  static constexpr std::size_t max_array_size = json::array::max_size();
  static constexpr std::size_t max_key_size = json::string::max_size();
  static constexpr std::size_t max_string_size = json::string::max_size();

  explicit Builder(json::storage_ptr storage) : storage_(std::move(storage)) {}

  json::value release() { return stack_.release(); }
  const std::string& fault() const { return fault_; }

  bool on_document_begin(Error& /*error*/) {
    stack_.reset(storage_);
    return true;
  }
  bool on_array_end(std::size_t size, Error& /*error*/) {
    stack_.push_array(size);
    return true;
  }
  bool on_object_begin(Error& /*error*/) {
    keys_.emplace_back();
    return true;
  }
  bool on_object_end(std::size_t size, Error& /*error*/) {
    keys_.pop_back();
    stack_.push_object(size);
    return true;
  }

  bool on_key_part(Text part, std::size_t /*size*/, Error& /*error*/) { return append_part(part); }
  bool on_key(Text last, std::size_t /*size*/, Error& error) {
    const std::string key = complete_text(last);
    if (keys_.back().insert(key).second) {
      stack_.push_key(key);
      return true;
    }
    fault_ = fmt::format("the key \"{}\" is repeated", key);
    error = json::error::syntax;
    return false;
  }

  bool on_string_part(Text part, std::size_t /*size*/, Error& /*error*/) {
    return append_part(part);
  }
  bool on_string(Text last, std::size_t /*size*/, Error& /*error*/) {
    stack_.push_string(complete_text(last));
    return true;
  }

  bool on_number_part(Text part, Error& /*error*/) { return append_part(part); }
  bool on_int64(std::int64_t number, Text /*last*/, Error& /*error*/) {
    partial_.clear();
    stack_.push_int64(number);
    return true;
  }
  bool on_uint64(std::uint64_t number, Text /*last*/, Error& /*error*/) {
    partial_.clear();
    stack_.push_uint64(number);
    return true;
  }
  bool on_double(double number, Text last, Error& /*error*/) {
    const std::string digits = complete_text(last);
    // If the number is out of range, `from_chars` leaves the zero or infinity that Boost found.
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    stack_.push_double(number);
    return true;
  }

  bool on_bool(bool flag, Error& /*error*/) {
    stack_.push_bool(flag);
    return true;
  }
  bool on_null(Error& /*error*/) {
    stack_.push_null();
    return true;
  }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_array_begin(Error& /*error*/) { return true; }
  static bool on_comment_part(Text /*part*/, Error& /*error*/) { return true; }
  static bool on_comment(Text /*last*/, Error& /*error*/) { return true; }

 private:
  bool append_part(Text part) {
    partial_.append(part.data(), part.size());
    return true;
  }
  std::string complete_text(Text last) {
    append_part(last);
    return std::exchange(partial_, {});
  }

  json::storage_ptr storage_;
  json::value_stack stack_;
  std::vector<std::set<std::string>> keys_;
  std::string partial_;
  std::string fault_;
};

/// Replaces each comment that starts with # by spaces. Boost itself skips only C and C++ comments.
std::string without_hash_comments(std::string text) {
  const auto past = [&](std::string_view end, std::size_t from) {
    return std::min(text.find(end, from), text.size()) + end.size();
  };
  for (std::size_t at = 0; at < text.size();) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
      ++at;
    } else if (text[at] == '#') {
      for (; at < text.size() && text[at] != '\n'; ++at) text[at] = ' ';
    } else if (text.compare(at, 2, "//") == 0) {
      at = past("\n", at);
    } else {
      at = text.compare(at, 2, "/*") == 0 ? past("*/", at + 2) : at + 1;
    }
  }
  return text;
}

json::value parse_into(json::storage_ptr storage, std::string_view text, std::string_view origin,
                       Syntax syntax, std::int64_t first_line) {
  json::parse_options options;
  std::string blanked;
  if (syntax == Syntax::relaxed) {
    options.allow_comments = options.allow_trailing_commas = options.allow_invalid_utf8 = true;
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    if (text.substr(0, 4).find('\0') != std::string_view::npos) {
      bad_input("{} is UTF-16 or not text at all; save it as UTF-8", origin);
    }
    if (text.find('#') != std::string_view::npos)
      text = blanked = without_hash_comments(std::string(text));
  }
  json::basic_parser<Builder> parser(options, std::move(storage));
  Builder::Error error;
  // After a lone slash at the very end, Boost counts one byte more than there is.
  const std::size_t used =
      std::min(parser.write_some(false, text.data(), text.size(), error), text.size());
  if (!error && used == text.size()) return parser.handler().release();

  std::string fault = parser.handler().fault();
  if (fault.empty()) {
    fault = "not valid JSON: " + (error ? error.message() : "text follows the end");
  }
  if (text.substr(used).starts_with("NaN") || text.substr(used).starts_with("Infinity")) {
    fault = R"(JSON has no NaN or Infinity; where one is allowed, write "nan", "inf" or "-inf")";
  }
  bad_input("{}, line {}: {}", origin, first_line + std::ranges::count(text.substr(0, used), '\n'),
            fault);
}

}  // namespace

json::value parse_json(std::string_view text, std::string_view origin, Syntax syntax,
                       std::int64_t first_line) {
  return parse_into({}, text, origin, syntax, first_line);
}

// The document is allocated in an arena, which its copies keep alive. Otherwise the small values of
// thousands of files would fragment the heap and slow every later allocation.
json::value read_json(const std::string& path) {
  return parse_into(json::make_shared_resource<json::monotonic_resource>(),
                    read_file(path, max_json_bytes), path, Syntax::relaxed, 1);
}

}  // namespace fusedstep::results
