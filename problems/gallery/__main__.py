"""Print a table of the gallery's examples, or one of them in full."""

import argparse
from inspect import getdoc

from iqc_certify.core.text import significant
from problems.gallery import TOPICS, examples
from problems.gallery.theory import Answer, Theory

ROW = "{:<38}{:<16}{:<16}{}"


def theory_text(theory: Theory | None) -> str:
    return "-" if theory is None else f"{theory.relation} {theory.value:.7g}"


def row(name: str, answer: Answer) -> str:
    result, theory = answer
    upper, lower = result.exact_bound, result.claim and result.claim.bound_lower
    bound = result.status if upper is None else significant(upper, upper=True)
    example = "-" if lower is None else significant(lower, upper=False)
    return ROW.format(name, bound, example, theory_text(theory))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m problems.gallery", description=__doc__)
    parser.add_argument("name", nargs="?", help=f"an example, or a topic: {', '.join(TOPICS)}")
    name = parser.parse_args(arguments).name
    if example := examples().get(name):
        result, theory = example()
        print(getdoc(example), result, f"theory: {theory_text(theory)}", sep="\n\n")
    elif name is None or name in TOPICS:
        for topic in [name] if name else TOPICS:
            print(ROW.format(topic.upper(), "bound", "example", "theory"))
            for title, example in examples(topic).items():
                print(row(title, example()), flush=True)
            print()
    else:
        parser.error(f"{name!r} is no example, and none of the topics {', '.join(TOPICS)}")


if __name__ == "__main__":
    main()
