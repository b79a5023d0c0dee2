"""The help: the commands by what a user wants to do, and examples of each."""

DESCRIPTION = """Prove how fast an optimization algorithm converges.

Give a command a method, by its name or as a problem file, and what you assume of the function: \
usually that it is m-strongly convex, with an L-Lipschitz gradient."""

# For each task its commands, and for each command its examples with what they answer.
TASKS: dict[str, dict[str, dict[str, str]]] = {
    "Find out how fast a method is": {
        "rate": {
            "rate nesterov --m 1 --L 100": "How fast does Nesterov's method converge?",
            'rate gradient --m 1 --L 10 --alpha "2/(m+L)" --accuracy 1e-9': (
                "How many iterations does this step size need?"
            ),
            "rate gradient --L 1 --assume smooth-convex": "What is left without strong convexity?",
        },
        "bound": {
            "bound gradient --L 1 --steps 10": "How large can f(x) - f* be after 10 steps?",
            "bound nesterov --m 1 --L 10 --steps 5 --measure distance": "And the distance?",
        },
        "prove": {
            'prove gradient --rho "1 - m/L" --find': "Does this rate hold for all m and L?",
        },
        "noise": {
            "noise gradient --m 1 --L 10 --alpha 0.05 --sigma2 1": (
                "How near does it get with noisy gradients?"
            ),
        },
    },
    "Choose a method and its parameters": {
        "list": {"list": "Which methods and classes of functions are there?"},
        "tune": {"tune gradient --m 1 --L 10": "Which step size is best?"},
        "sweep": {
            "sweep gradient nesterov --m 1 --L 10,100,1000": "How do two methods compare?",
        },
    },
    "Understand an answer": {
        "explain": {"explain gradient --m 1 --L 10 --short": "Why does the rate hold?"},
        "witness": {"witness heavy-ball --m 1 --L 25": "On what function does it fail?"},
        "lmi": {"lmi gradient": "Which matrix inequality is solved?"},
    },
    "Check a proof": {
        "verify": {
            "rate gradient --m 1 --L 10 --save proof.json": "Keep a proof.",
            "verify proof.json": "Check it, with no solver.",
        },
        "check": {"check gradient --m 1 --L 10": "Show the rank and the pattern of a proof."},
    },
}
FIRST = ("rate", "bound", "prove")  # whose first examples stand in the main help


def examples_text(examples: dict[str, str]) -> str:
    lines = (f"  # {answer}\n  iqc-certify {line}" for line, answer in examples.items())
    return "\n".join(["Examples:", *lines])


def overview() -> str:
    commands = {name: examples for task in TASKS.values() for name, examples in task.items()}
    first = dict(next(iter(commands[name].items())) for name in FIRST)
    return f"{examples_text(first)}\n\niqc-certify COMMAND --help has its options, and examples."
