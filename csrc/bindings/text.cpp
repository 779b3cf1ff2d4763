#include <pybind11/functional.h>
#include <pybind11/stl.h>

#include "arrays.hpp"
#include "text/tokens.hpp"

namespace phenomix::bindings {
namespace {

using namespace py::literals;
using text::Lexicon;
using Folded = std::tuple<std::string, bool, bool>;

py::dict read(const Lexicon& lexicon, const Array<std::uint8_t>& bytes, const Array<std::int64_t>& offsets) {
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(bytes.size()));
  const auto cuts = view(offsets);
  require(!cuts.empty() && cuts.front() >= 0 && std::ranges::is_sorted(cuts) && cuts.back() <= bytes.size(),
          "the offsets must rise within the bytes");
  require(cuts.back() - cuts.front() <= INT32_MAX, "too much text at once");
  text::Reading reading(lexicon);
  std::vector<std::int32_t> notes, codes, starts, ends, code_of, used;
  std::vector<std::uint8_t> written;
  {
    py::gil_scoped_release release;
    for (std::size_t note = 0; note + 1 < cuts.size(); ++note) {
      const auto& tokens = reading.read(all.substr(cuts[note], cuts[note + 1] - cuts[note]));
      code_of.resize(4 * static_cast<std::size_t>(reading.words().size()), -1);
      for (const text::Token& token : tokens) {
        const int key = 4 * token.word + token.context;
        if (code_of[key] < 0) {
          code_of[key] = static_cast<int>(used.size());
          used.push_back(key);
        }
        notes.push_back(static_cast<int>(note));
        codes.push_back(code_of[key]);
        starts.push_back(token.start);
        ends.push_back(token.end);
        written.push_back(token.written);
      }
    }
  }
  std::vector<std::string_view> spellings;
  std::vector<int> contexts;
  for (const int key : used) {
    spellings.push_back(reading.words().spelling(key / 4));
    contexts.push_back(key % 4);
  }
  return py::dict("note"_a = to_array(notes), "code"_a = to_array(codes), "start"_a = to_array(starts),
                  "end"_a = to_array(ends), "written"_a = to_array(written), "spellings"_a = spellings,
                  "contexts"_a = contexts);
}

std::vector<std::string> spell(const Lexicon& lexicon, const std::vector<std::string>& texts) {
  text::Words words = lexicon.words;
  text::Splitter splitter(words, lexicon.fold);
  text::Items items;
  std::vector<std::string> spellings;
  for (const std::string& phrase : texts) {
    splitter.split(phrase, items);
    text::spell_numerals(items, words);
    std::string& joined = spellings.emplace_back();
    for (const text::Item& item : items)
      if (item.written()) joined.append(joined.empty() ? "" : " ").append(words.spelling(item.word));
  }
  return spellings;
}

}  // namespace

void bind_text(py::module_& module) {
  py::class_<Lexicon>(module, "Lexicon", "A reader's lists of cues, words, abbreviations and phrases.")
      .def(py::init([](std::function<Folded(std::uint32_t)> fold) {
             return Lexicon([fold](char32_t code) {
               auto [folded, letter, upper] = fold(code);
               return text::Character{std::move(folded), letter, upper};
             });
           }),
           "fold"_a, "fold(code point) gives a character's plain spelling, and whether it is a letter and a capital.")
      .def(
          "add",
          [](Lexicon& lexicon, std::string_view list, int language, const std::vector<std::string>& texts) {
            for (const std::string& entry : texts) lexicon.add(list, language, entry);
          },
          "list"_a, "language"_a, "texts"_a)
      .def("add_abbreviation", &Lexicon::add_abbreviation, "text"_a, "long_form"_a, "languages"_a, "needs_capitals"_a)
      .def("add_phrase", &Lexicon::add_phrase, "written"_a, "token"_a, "hidden"_a = "")
      .def("spell", spell, "texts"_a, "Each text's words and numbers, folded and joined by spaces.")
      .def("read", read, "bytes"_a, "offsets"_a, "The tokens of an Arrow column of notes, given by its buffers.");
  py::list roles;
  for (const auto& [name, bits] : text::kNamedRoles) roles.append(name);
  module.attr("CUE_LISTS") = py::tuple(roles);
}

}  // namespace phenomix::bindings
