"""A document of paragraphs, formulas and matrices, set as text, Markdown or LaTeX."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.present.typeset import latex_formula, latex_text, markdown_text, words_and_formulas

WIDTH = 96
MAX_COLUMNS = 10  # of a bmatrix, as amsmath sets it
FORMATS = {"text": "text", "markdown": "markdown", "latex": "latex", "python": "python"}
FORMATS |= {
    "txt": "text",
    "md": "markdown",
    "tex": "latex",
    "py": "python",
}  # by a file's extension
# A formula is a paragraph in math mode, so TeX breaks it wherever the page is full.
_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[T1]{fontenc}
\usepackage{amsmath,amssymb}
\usepackage[margin=25mm]{geometry}
\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\emergencystretch}{4em}
\newcommand{\formula}[1]{{\raggedright\leftskip=2em\hangindent=2em\lineskip=4pt\lineskiplimit=4pt
  $\displaystyle #1$\par}}
\begin{document}
"""


class Heading(NamedTuple):
    text: str
    level: int


class Paragraph(NamedTuple):
    parts: list[str]  # words and formulas in turn
    is_item: bool


class Formula(NamedTuple):
    text: str


class Cases(NamedTuple):
    name: str
    branches: list[tuple[str, str | None]]  # each value with its condition; the last has none


class NamedMatrix(NamedTuple):
    name: str
    rows: list[list[str]]


def format_named(name: str) -> str:
    folded = str(name).strip().lower()
    if folded not in FORMATS:
        raise unknown_name("format", name, dict.fromkeys(FORMATS.values()))
    return FORMATS[folded]


@dataclass(repr=False)
class Document:
    """It prints as text, and a notebook shows it as Markdown."""

    blocks: list[Heading | Paragraph | Formula | Cases | NamedMatrix] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # a user's names that are not formulas
    script: Callable[[], str] | None = None  # writes a program that checks the proof

    def protect(self, names: Iterable[str]) -> None:
        self.names |= {name for name in names if not name.isidentifier()}

    def heading(self, text: str, level: int = 2) -> None:
        self.blocks.append(Heading(_one_line(text), level))

    def say(self, template: str, *, item: bool = False, **values: object) -> None:
        """A paragraph with `$formulas$`. A user's text goes in `values`, never in the template."""
        parts = [_one_line(part.format(**values)) for part in template.split("$")]
        self.blocks.append(Paragraph(parts, item))

    def formula(self, text: str) -> None:
        self.blocks.append(Formula(_one_line(text)))

    def tell(self, text: str, *, item: bool = False) -> None:
        """A paragraph of plain text, in which the formulas are found by their look."""
        self.blocks.append(Paragraph(words_and_formulas(_one_line(text)), item))

    def define(self, name: str, expression: str) -> None:
        """A user's expression. `a if c else b` becomes cases."""
        branches: list[tuple[str, str | None]] = []
        rest = spaced(expression)
        while found := _branch(rest):
            value, condition, rest = found
            branches.append((value, condition))
        if branches:
            self.blocks.append(Cases(name, [*branches, (rest, None)]))
        else:
            self.formula(f"{name} = {rest}")

    def matrix(self, name: str, rows: Sequence[Sequence[str]], symmetric: bool = False) -> None:
        """A matrix; or its nonzero entries, a line each, if it is too wide for the page."""
        widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
        if sum(widths) + len(name) <= WIDTH - 8 and len(widths) <= MAX_COLUMNS:
            self.blocks.append(NamedMatrix(name, [list(line) for line in rows]))
            return
        shape = "symmetric, with these nonzero entries on and above its diagonal"
        shape = shape if symmetric else "zero apart from these entries"
        self.say("${name}$ is {shape}:", name=name, shape=shape)
        for i, line in enumerate(rows):
            for j, entry in enumerate(line):
                if entry != "0" and (j >= i or not symmetric):
                    self.formula(f"{name}[{i + 1},{j + 1}] = {entry}")

    def render(self, format: str = "text") -> str:
        """The document as "text", "markdown", "latex" or "python"."""
        return str(getattr(self, format_named(format)))

    @property
    def text(self) -> str:
        lines: list[str] = []
        for block in self.blocks:
            if lines and not _is_displayed(block):
                lines.append("")
            match block:
                case Heading(text, level):
                    lines += [text, ("=" if level == 1 else "-") * min(len(text), WIDTH)]
                case Paragraph(parts, is_item):
                    lines += textwrap.wrap(
                        "".join(parts),
                        WIDTH,
                        initial_indent="  - " if is_item else "",
                        subsequent_indent="    " if is_item else "",
                        break_long_words=False,
                        break_on_hyphens=False,
                    )
                case Formula(text):
                    first, *rest = _broken(text, WIDTH - 8)
                    lines += ["    " + first, *("        " + line for line in rest)]
                case Cases(name, branches):
                    for i, (value, condition) in enumerate(branches):
                        lead = f"{name} = " if i == 0 else " " * (len(name) + 3)
                        when = f"if {condition}" if condition else "otherwise"
                        lines.append(f"    {lead}{value}   {when}")
                case NamedMatrix(name, rows):
                    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
                    for i, cells in enumerate(rows):
                        lead = f"{name} = " if i == 0 else " " * (len(name) + 3)
                        lines.append(f"    {lead}[ {'  '.join(map(str.rjust, cells, widths))} ]")
        return "\n".join(lines) + "\n"

    @property
    def markdown(self) -> str:
        chunks, math = [], partial(latex_formula, names=self.names, breakable=False)
        for block in self.blocks:
            match block:
                case Heading(text, level):
                    chunks.append(f"{'#' * level} {markdown_text(text)}")
                case Paragraph(parts, is_item):
                    line = _inline(parts, markdown_text, math)
                    chunks.append(f"- {line}" if is_item else line)
                case Formula(text):
                    body = " \\\\\n&\\quad ".join(map(math, _broken(text, WIDTH)))
                    if "\n" in body:
                        body = f"\\begin{{aligned}}\n& {body}\n\\end{{aligned}}"
                    chunks.append(f"$$\n{body}\n$$")
                case Cases():
                    chunks.append(f"$$\n{self._latex_cases(block)}\n$$")
                case NamedMatrix():
                    chunks.append(f"$$\n{self._latex_matrix(block, breakable=False)}\n$$")
        return "\n\n".join(chunks) + "\n"

    @property
    def latex(self) -> str:
        chunks, math = [], partial(latex_formula, names=self.names)
        for block in self.blocks:
            match block:
                case Heading(text, level):
                    depth = "sub" * min(level - 1, 2)
                    words = (
                        latex_text(text)
                        if level < 4
                        else rf"\normalfont\itshape {latex_text(text)}"
                    )
                    chunks.append(rf"\{depth}section*{{{words}}}")
                case Paragraph(parts, is_item):
                    bullet = r"\hangindent=1em\makebox[1em][l]{\textbullet}"
                    line = _inline(parts, latex_text, math)
                    chunks.append(bullet + line if is_item else line)
                case Formula(text):
                    lines = map(math, _broken(text, WIDTH))
                    chunks.append("\\formula{" + "\n  ".join(lines) + "}")
                case Cases():
                    chunks.append(f"\\formula{{{self._latex_cases(block)}}}")
                case NamedMatrix():
                    chunks.append(f"\\formula{{{self._latex_matrix(block, breakable=True)}}}")
        return _PREAMBLE + "\n\n".join(chunks) + "\n\\end{document}\n"

    @property
    def python(self) -> str:
        """A script that rebuilds each identity from the update equations, and checks it."""
        if self.script is None:
            raise InputError("there is no proof here for a script to check")
        return self.script()

    def _latex_cases(self, cases: Cases) -> str:
        math = partial(latex_formula, names=self.names, breakable=False)
        rows = (
            rf"{{}} {math(value)} & "
            + (rf"\text{{if }} {math(when)}" if when else r"\text{otherwise}")
            for value, when in cases.branches
        )
        body = " \\\\\n".join(rows)
        return f"{math(cases.name)} = \\begin{{cases}}\n{body}\n\\end{{cases}}"

    def _latex_matrix(self, matrix: NamedMatrix, breakable: bool) -> str:
        rows = (
            ("{} " if line[0].startswith("[") else "")
            + " & ".join(latex_formula(entry, self.names, breakable) for entry in line)
            for line in matrix.rows
        )
        body = " \\\\[2pt]\n".join(rows)
        name = latex_formula(matrix.name, self.names)
        return f"{name} = \\begin{{bmatrix}}\n{body}\n\\end{{bmatrix}}"

    def __repr__(self) -> str:
        return self.text.rstrip()

    def _repr_markdown_(self) -> str:
        return self.markdown


def _inline(parts: list[str], words: Callable[[str], str], math: Callable[[str], str]) -> str:
    return "".join(f"${math(part)}$" if i % 2 else words(part) for i, part in enumerate(parts))


def _branch(expression: str) -> tuple[str, str, str] | None:
    """The parts of `a if c else b`, unless those words stand within brackets."""
    outer = [
        word
        for word in re.finditer(r" (if|else) ", expression)
        if expression.count("(", 0, word.start()) == expression.count(")", 0, word.start())
    ]
    if [word[1] for word in outer[:2]] != ["if", "else"]:
        return None
    first, second = outer[:2]
    return (
        expression[: first.start()],
        expression[first.end() : second.start()],
        expression[second.end() :],
    )


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _is_displayed(block: object) -> bool:
    return isinstance(block, Formula | Cases | NamedMatrix) or (
        isinstance(block, Paragraph) and block.is_item
    )


def _broken(formula: str, width: int) -> Iterator[str]:
    """Lines of about this width, broken before a sign: between terms, or within a long norm."""
    terms: list[list[str]] = []
    depth, in_norm = 0, False
    for piece in re.split(r"(?= (?:[-+=]|[<>]=) )", formula):
        if not terms or not (depth or in_norm):
            terms.append([piece])
        elif depth:
            terms[-1][-1] += piece
        else:
            terms[-1].append(piece)
        opened, closed = (
            len(re.findall(p, piece)) for p in (r"\(|<(?=[^ =])", r"\)|(?<=\S)>(?!=)")
        )
        depth = max(0, depth + opened - closed)
        in_norm ^= piece.count("|") % 2 == 1
    line = ""
    for term in terms:
        for piece in ["".join(term)] if sum(map(len, term)) <= width else term:
            if line and len(line) + len(piece) > width:
                yield line.strip()
                line = ""
            line += piece
    yield line.strip()


def spaced(expression: str) -> str:
    """With a space around each comparison and each sign between two terms, and after a comma."""
    text = re.sub(r"\s*([<>=!]+)\s*", r" \1 ", " ".join(expression.split()))
    text = re.sub(r" ?, ?", ", ", text)

    def sign(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else f" {found[1]} "

    # A numeral's exponent, and a sign after `if` or `else`, are passed over.
    return re.sub(r"\b\d[\d.]*[eE][-+]|\b(?:if|else) ?[-+]|(?<=[\w).]) ?([-+]) ?", sign, text)
