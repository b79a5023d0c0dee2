"""Plain text and plain formulas as LaTeX or Markdown. No character passes through unexamined."""

import re
import unicodedata
from collections.abc import Collection

from iqc_certify.present.fractions import fraction_marks

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_WORDS = {name: f"\\{name}" for name in _GREEK.split()} | {
    "rho2": r"{\rho^2}",
    "sigma2": r"{\sigma^2}",
    "beta2": r"{\beta^2}",
    "eps": r"\varepsilon",
    "ell": r"\ell",
    "min": r"\min",
    "max": r"\max",
    "unit": r"\mathrm{unit}",
    "E": r"\mathbb{E}",
    "grad": r"\nabla",
    **{word: rf"\;\mathrm{{{word}}}\;" for word in ("if", "else", "and", "or", "not")},
}
_SYMBOLS = {
    "<=": r"\le",
    ">=": r"\ge",
    "==": "=",
    "!=": r"\ne",
    "~": r"{\sim}",
    "'": r"{}^{\top}",
    " ": "",
}
_CHARACTERS = {
    "\\": r"\backslash",
    "^": r"\wedge",
    "~": r"\sim",
    "*": r"\ast",
    "`": r"\grave{}",
    "'": r"\prime",
    '"': r"\prime\prime",
    " ": r"\;",
    **{character: "\\" + character for character in "{}$%&#_"},
}
_TOKEN = r"""
    (?P<step>\[(?:[kN](?:[+-]\d+)?(?:;[\d\ ,]+)?|-?\d+|\d+,\d+)\])
  | (?P<words>\(\d+\ more\ terms\))
  | (?P<dots>\.\.\.)
  | (?P<group>(?:\^|\*\*)\s*\(|sqrt\(|abs\()
  | (?P<power>(?:\^|\*\*)\s*(?P<exponent>-?(?:\d*\.?\d+|[^\W\d]\w*\b(?!\())))
  | (?P<fraction>(?<![/\w.])\d+/\d+(?![\d.^]))
  | (?P<number>\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)
  | (?P<word>[^\W\d]\w*)
  | (?P<other><=|>=|==|!=|.)
"""
_GROUPS = {"sqrt(": (r"\sqrt{", "}"), "abs(": (r"\lvert", r"\rvert")}
# <a, b> follows no operand but E, and none follows it: 0<m, L>1 are two comparisons.
_INNER_PRODUCT = re.compile(r"(?<![^\WE]|[)\]])<[^\s<>=][^<>=]*,[^<>=]*[^\s<>=]>(?!=|\s*-?[\w(.])")


def _character(character: str) -> str:
    """One character, for math mode."""
    if character.isascii() and character.isprintable():
        return _CHARACTERS.get(character, character)
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA")
    letter = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name)
    word = letter and (letter[2].lower() if letter[1] == "SMALL" else letter[2].title())
    return _WORDS.get(word or "", rf"\mathrm{{[U{{+}}{ord(character):04X}]}}")


def _literal(name: str) -> str:
    pieces = (c if c.isascii() and c.isalnum() else f"{{ {_character(c)} }}" for c in name)
    return rf"\mathrm{{{''.join(pieces)}}}"


def _word(word: str) -> str:
    if word in _WORDS:
        return _WORDS[word]
    if len(word) == 1:
        return _character(word)
    if indexed := re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|(\d+))", word):
        return f"{{{_word(indexed[1])}}}_{{{_word(indexed[2] or indexed[3])}}}"
    return _literal(word)


def _number(text: str, breakable: bool) -> str:
    digits, _, exponent = text.lower().partition("e")
    digits = re.sub(r"(\d{20})(?=\d)", "\\1\\\\allowbreak\n", digits) if breakable else digits
    return digits + (rf"\cdot 10^{{{exponent}}}" if exponent else "")


def latex_formula(formula: str, names: Collection[str] = (), breakable: bool = True) -> str:
    """A formula such as `1/2 |x[k] - y[k]|^2`. Each of `names` is set exactly as it is spelt."""
    literal = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf"(?P<name>{literal}) | {_TOKEN}", re.VERBOSE | re.DOTALL)
    out: list[str] = []
    closers, shown = list[str](), ""  # the text so far, less what a fraction replaces
    products = [product.span() for product in _INNER_PRODUCT.finditer(formula)]
    tokens = list(pattern.finditer(formula))
    marks = fraction_marks([(token.lastgroup or "", token[0]) for token in tokens])
    for index, token in enumerate(tokens):
        text, start, end = token[0], token.start(), token.end()
        out += marks.before.get(index, ())
        if index in marks.hidden:
            continue
        shown += text
        before, after = formula[max(start - 1, 0) : start], formula[end : end + 1]
        match token.lastgroup:
            case "name":
                out.append(_literal(text))
            case "step" if out and re.search(r"[^\\]_\{.*\}$", out[-1]):  # after another index
                out[-1] = f"{out[-1][:-1]},\\,{text[1:-1]}}}"
            case "step" if out and out[-1].isalpha():
                out[-1] += f"_{{{text[1:-1]}}}"
            case "step":
                out.append(f"{{}}_{{{text[1:-1]}}}")
            case "dots":
                out.append(r"\dots")
            case "words":
                out.append(rf"\text{{{text}}}")
            case "power":
                out.append(f"{_raised(out)}{latex_formula(token['exponent'])}}}")
            case "fraction":
                above, below = (_number(part, breakable) for part in text.split("/"))
                out.append(
                    rf"\tfrac{{{above}}}{{{below}}}" if len(text) < 40 else rf"({above}/{below})"
                )
            case "number":
                out.append(_number(text, breakable))
            case "group":
                opener, closer = _GROUPS.get(text, (_raised(out), "}"))
                out.append(opener)
                closers.append(closer)
            case "word":
                out.append(_word(text))
            case _ if text == "(":
                out.append("(")
                closers.append(")")
            case _ if text == ")":
                out.append(closers.pop() if closers else ")")
            case _ if text == "'" and after == "(":  # a derivative, not a transpose
                out.append(r"{}^{\prime}")
            case _ if text == "*" and (before.isalnum() or before == ")"):
                out.append(_star(shown, formula[end:]))
            case _ if any(start == first for first, _ in products):
                out.append(r"\langle")
            case _ if any(end == last for _, last in products):
                out.append(r"\rangle")
            case _ if text == "," and not (closers or any(a < start < b for a, b in products)):
                out.append(r",\,\," + r"\allowbreak" * breakable)
            case _ if text == "," and breakable:
                out.append(r",\penalty9000")
            case _ if text == "|":
                opens = re.match(r"[\w(]", after) or (before in " (" and after not in " ^")
                out.append(r"\lVert" if opens else r"\rVert")
            case _ if text == " " and after == "<" and all(a != start + 1 for a, _ in products):
                pass  # before a comparison
            case _ if text == " " and before not in "+-=<>," and after not in "+-=>":
                out.append(r"\,")
            case _:
                out.append(_SYMBOLS.get(text, _character(text)))
    out += marks.before.get(len(tokens), ())
    out += [closer for closer in closers if closer == "}"]
    return " ".join(filter(None, out))


def _star(left: str, right: str) -> str:
    """A product, with a dot where a blank would mislead; or the star of the solution x*."""
    if not re.match(r"-?\.?[\w(]", right):
        return r"{}^{\ast}"
    return r"\cdot" if re.search(r"/[^ ]*$", left) or re.match(r"[-.\d]", right) else r"\,"


def _raised(earlier: list[str]) -> str:
    """The start of a superscript. TeX refuses a second one on the same symbol."""
    return "{}^{" if earlier and ("^" in earlier[-1] or earlier[-1] == "}") else "^{"


def words_and_formulas(text: str) -> list[str]:
    """In turn. A formula is a run of words that have a sign or a digit, or are one letter."""
    parts = [""]

    def add(piece: str, is_formula: bool) -> None:
        if is_formula != (len(parts) % 2 == 0):
            gap = " " * parts[-1].endswith(" ") if not is_formula else ""
            parts[-1] = parts[-1].removesuffix(gap)
            parts.append(gap)
        parts[-1] += piece

    for word, mark, blank in re.findall(r"(\S+?)([,.;:]?)( +|$)", text):
        if compound := re.fullmatch(r"([A-Za-z]|\(1/L\))(-[A-Za-z]{2,})", word):  # L-smooth
            add(compound[1], True)
            word = compound[2]
        is_letter = re.fullmatch(r"[b-zA-Z]|grad|nu", word)
        is_formula = bool(is_letter or re.search(r"[=<>|^*/+_\d]|^-$|\w\(|^\[", word))
        add(word, is_formula)
        is_open = is_formula and sum(map(parts[-1].count, "(<[")) > sum(
            map(parts[-1].count, ")>]")
        ) + parts[-1].count("<=")
        add(mark + blank, is_formula and (is_open or not mark))
    return parts


def latex_text(text: str) -> str:
    def escaped(character: str) -> str:
        if character in "{}$%&#_":
            return "\\" + character
        if character in "\\^~`":
            names = {"\\": "backslash", "^": "asciicircum", "~": "asciitilde", "`": "asciigrave"}
            return rf"\text{names[character]}{{}}"
        if character in "[]<>-":  # no optional argument, and no ligature
            return f"{character}{{}}" if character != "[" else "{[}"
        is_latin = "\u00c0" <= character <= "\u00ff"
        plain = is_latin or (character.isascii() and character.isprintable())
        return character if plain else f"${_character(character)}$"

    return "".join(map(escaped, text))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~#!]", r"\\\g<0>", text)
